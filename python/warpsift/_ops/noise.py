"""The errors that are added to a run of a reference, so that each element's tolerance can be measured.

`Noise` in include/warpsift/reference.hpp does the same for a reference in C++.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

_FLOAT32_LARGEST = 3.4028234663852886e38
_GOLDEN = 0x9E3779B97F4A7C15


def _signed(bits: int) -> int:
    return (bits + 2**63) % 2**64 - 2**63


class Noise:
    """The errors of one run. `library` is numpy or torch, and `model` the argument "warpsift.noise"."""

    def __init__(self, library: Any, model: Sequence[float]) -> None:
        self._library = library
        self._run = int(model[0])
        self.roundoff, self._least, self._product_roundoff = model[1:4]
        self._draws = 0

    def _draw(self, values: Any) -> Any:
        """Numbers from -2 to 2. In odd runs equal values get the same one, because they round alike."""
        xp = self._library
        self._draws += 1
        if self._run % 2:
            bits = (values + 0.0).view(xp.int64)
        else:
            bits = xp.arange(math.prod(values.shape), device="cpu").reshape(values.shape)
        bits = (bits ^ (bits >> 29)) * _signed(0xBF58476D1CE4E5B9) + _signed(
            (self._run << 32 | self._draws) * _GOLDEN
        )
        bits = (bits ^ (bits >> 32)) * _signed(0x94D049BB133111EB)
        return xp.asarray(bits, dtype=xp.float64) * 2.0**-62

    def moved(self, values: Any, roundoff: float, *, underflow: bool = False, absolute: Any = None) -> Any:
        """The values with a relative error, and perhaps with absolute ones. Infinities stay as they are."""
        xp = self._library
        wide = xp.asarray(values, dtype=xp.float64)
        draw = self._draw(wide)
        moved = wide * (1 + roundoff * draw)
        if underflow:
            magnitude = xp.clip(xp.abs(moved) + self._least * draw, 0, None)
            moved = xp.sign(wide) * xp.where(magnitude > _FLOAT32_LARGEST, math.inf, magnitude)
        if absolute is not None:
            moved = xp.where(xp.isfinite(wide), moved + absolute * draw, moved)
        return xp.asarray(moved, dtype=values.dtype)

    def operand(self, values: Any) -> Any:
        """An operand of an elementwise operation, which a compiler may have fused with the one before it."""
        return self.moved(values, 2.0**-23)

    def result(self, values: Any, absolute: Any = None) -> Any:
        """The result of an elementwise operation."""
        return self.moved(values, self.roundoff, underflow=True, absolute=absolute)

    def reduction_roundoff(self, operands: Sequence[Any], *, product: bool) -> float:
        """The relative error of the terms of a sum or a matrix product, and of its result."""
        terms = max((max(each.shape, default=1) for each in operands), default=1)
        return max(
            self._product_roundoff if product else self.roundoff, 2.0**-24 * max(terms**0.5, terms / 8)
        )


FAST_MATH_ERROR = 2.0**-21
"""The absolute error of a GPU's fast logarithm, sine and the like."""

APPROXIMATED = frozenset(
    [
        "log",
        "log2",
        "log10",
        "log1p",
        "expm1",
        "tanh",
        "erf",
        "erfc",
        "sin",
        "cos",
        "tan",
        "softplus",
        "logaddexp",
        "logsumexp",
        "logcumsumexp",
        "_log_softmax",
        "log_sigmoid_forward",
        "elu",
    ]
)
"""The operations that have that error, by their names in torch and NumPy."""
