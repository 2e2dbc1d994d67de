"""The sizes of an op, and arithmetic on them."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import Any

from warpsift._errors import BadTarget


class Expression:
    """Sizes and whole numbers, joined by +, -, * and //."""

    def __init__(self, text: str, sizes: Iterable[Size] = ()) -> None:
        self.text = text
        self.sizes = list(sizes)

    def __repr__(self) -> str:
        return self.text

    def __add__(self, other: Dimension) -> Expression:
        return _joined(self, "+", other)

    def __radd__(self, other: int) -> Expression:
        return _joined(other, "+", self)

    def __sub__(self, other: Dimension) -> Expression:
        return _joined(self, "-", other)

    def __rsub__(self, other: int) -> Expression:
        return _joined(other, "-", self)

    def __mul__(self, other: Dimension) -> Expression:
        return _joined(self, "*", other)

    def __rmul__(self, other: int) -> Expression:
        return _joined(other, "*", self)

    def __floordiv__(self, other: Dimension) -> Expression:
        return _joined(self, "/", other)

    def __rfloordiv__(self, other: int) -> Expression:
        return _joined(other, "/", self)


Dimension = Expression | int


def expression(value: object) -> Expression:
    """Converts a size, an expression of sizes or a whole number to an expression."""
    if isinstance(value, Expression):
        return value
    try:
        return Expression(str(operator.index(value)))  # type: ignore[arg-type]
    except TypeError:
        raise BadTarget(f"{value!r} is neither a warpsift.Size nor a whole number") from None


def _joined(left: Dimension, sign: str, right: Dimension) -> Expression:
    parts = [expression(left), expression(right)]
    texts = [f"({part.text})" if " " in part.text else part.text for part in parts]
    return Expression(f" {sign} ".join(texts), parts[0].sizes + parts[1].sizes)


class Size(Expression):
    """A named size, such as a dimension of a tensor. Each case draws a value for it.

    Args:
        name: Contracts limit the size by this name, and a reference may take it as a parameter.
        min: The least value, which may depend on other sizes. By default it is 1, but a batch may be empty.
        max: The greatest value, which may depend on other sizes. By default the size budget decides.
        multiple_of: A number that divides every value.
        values: The only values that are allowed.
        typical: Values that real models have, which are drawn more often.
        padded: If true, a CUDA graph may add padding rows, which hold garbage and are not judged.
    """

    def __init__(
        self,
        name: str,
        *,
        min: Dimension | None = None,
        max: Dimension | None = None,
        multiple_of: int | None = None,
        values: Sequence[int] | None = None,
        typical: Sequence[int] | None = None,
        padded: bool = False,
    ) -> None:
        super().__init__(name, [self])
        self.keys: dict[str, Any] = {
            "name": name,
            "min": min,
            "max": max,
            "multiple_of": multiple_of,
            "values": values,
            "typical": typical,
            "padded": padded,
        }
