"""Adds rounding-sized errors to a run of a reference. Their effect gives each element's tolerance.

`Noise` in include/warpsift/reference.hpp does the same for a reference in C++.
"""

from __future__ import annotations

import ctypes
import functools
import math
import os
from collections.abc import Sequence
from typing import Any


@functools.cache
def _add_errors() -> Any:
    """`warpsift_worker_add_errors` of include/warpsift/worker.h."""
    function = ctypes.PyDLL(os.environ["WARPSIFT_WORKER_LIBRARY"]).warpsift_worker_add_errors
    address, count, number = ctypes.c_void_p, ctypes.c_uint32, ctypes.c_double
    function.argtypes = (address, ctypes.c_size_t, count, count, number, number, number, address)
    function.restype = None
    return function


def _address(array: Any) -> int:
    return int(array.data_ptr() if hasattr(array, "data_ptr") else array.ctypes.data)


class Noise:
    """The errors of one run. `library` is numpy or torch, and `model` the argument "warpsift.noise"."""

    def __init__(self, library: Any, model: Sequence[float]) -> None:
        self._library = library
        self._run = int(model[0])
        self.roundoff, self._least, self._product_roundoff = model[1:4]
        self._draws = 0

    def moved(self, values: Any, roundoff: float, *, underflow: bool = False, absolute: Any = None) -> Any:
        """Returns the values with a relative error, and perhaps an absolute one. Infinities do not change."""
        xp = self._library
        self._draws += 1
        # The library needs dense memory. A copy is dense, and keeps the order of the dimensions in memory.
        is_wide_tensor = values.dtype is xp.float64 and values.is_cpu
        wide = (
            values.clone()
            if is_wide_tensor
            else xp.asarray(values, dtype=xp.float64, device="cpu", copy=True)
        )
        scales = None
        if hasattr(absolute, "shape"):
            scales = xp.empty_like(wide)
            scales[...], absolute = absolute, 1
        _add_errors()(
            _address(wide),
            math.prod(wide.shape),
            self._run,
            self._draws,
            roundoff,
            self._least if underflow else 0,
            absolute or 0,
            None if scales is None else _address(scales),
        )
        if is_wide_tensor:
            return wide
        return xp.asarray(wide, dtype=values.dtype, device=getattr(values, "device", "cpu"))

    def operand(self, values: Any) -> Any:
        """Perturbs an operand of an elementwise operation, which a compiler may fuse with the previous
        one."""
        return self.moved(values, 2.0**-23)

    def result(self, values: Any, absolute: Any = None) -> Any:
        """Perturbs the result of an elementwise operation."""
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
