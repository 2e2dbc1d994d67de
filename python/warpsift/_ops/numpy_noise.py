"""Runs a reference in NumPy with an error added to each arithmetic operation."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from warpsift._ops.noise import APPROXIMATED, FAST_MATH_ERROR, Noise

# These ufuncs only compare or select values.
_EXACT = frozenset(
    [
        "absolute",
        "fabs",
        "negative",
        "positive",
        "sign",
        "copysign",
        "maximum",
        "minimum",
        "fmax",
        "fmin",
        "clip",
        "floor",
        "ceil",
        "rint",
        "trunc",
        "equal",
        "not_equal",
        "less",
        "less_equal",
        "greater",
        "greater_equal",
        "isnan",
        "isinf",
        "isfinite",
        "signbit",
        "logical_not",
        "logical_and",
        "logical_or",
    ]
)
_PRODUCTS = frozenset(
    ["matmul", "vecdot", "matvec", "vecmat", "dot", "vdot", "inner", "einsum", "tensordot", "convolve"]
)


def _is_float(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.floating) and value.dtype.kind == "f"


def _each(change: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, tuple | list):
        return (list if isinstance(value, list) else tuple)(_each(change, item) for item in value)
    return change(value) if _is_float(value) else value


def _plain(value: Any) -> Any:
    return _each(np.asarray, value)


def _watched_array(noise: Noise) -> type:
    """Returns a subclass of ndarray whose operations add errors, and return that subclass again."""

    def watched(value: Any) -> Any:
        return _each(lambda array: np.asarray(array).view(Watched), value)

    def with_errors(
        name: str, elementwise: bool, function: Any, operands: Any, keywords: dict[str, Any]
    ) -> Any:
        absolute = FAST_MATH_ERROR if name in APPROXIMATED else None
        floats = [each for each in operands if _is_float(each)]
        roundoff = (
            noise.roundoff if elementwise else noise.reduction_roundoff(floats, product=name in _PRODUCTS)
        )
        moved = _each(noise.operand if elementwise else lambda each: noise.moved(each, roundoff), operands)
        result = function(*moved, **keywords)
        noisy = _each(lambda each: noise.moved(each, roundoff, underflow=True, absolute=absolute), result)
        if "out" in keywords and _is_float(result):
            result[...] = noisy
            return result
        return noisy

    class Watched(np.ndarray):
        def __array_ufunc__(self, ufunc: Any, method: Any, *operands: Any, **keywords: Any) -> Any:
            plain = {key: _plain(value) for key, value in keywords.items()}
            function = getattr(ufunc, method)
            if ufunc.__name__ in _EXACT or method == "at":
                return watched(function(*_plain(operands), **plain))
            elementwise = method == "__call__" and ufunc.__name__ not in _PRODUCTS
            return watched(with_errors(ufunc.__name__, elementwise, function, _plain(operands), plain))

        def __array_function__(self, function: Any, types: Any, operands: Any, keywords: Any) -> Any:
            if function.__name__ in _PRODUCTS:
                return watched(with_errors(function.__name__, False, function, _plain(operands), keywords))
            return watched(super().__array_function__(function, types, operands, keywords))

        def __getitem__(self, index: Any) -> Any:
            return watched(super().__getitem__(index))

    return Watched


def run(reference: Callable[..., Any], keywords: dict[str, Any], noise: Noise) -> tuple[Any, bool]:
    """Returns the reference's result, and whether some arithmetic may have escaped the errors.

    That is always True, because nothing shows when a value is converted to a plain array or number.
    """
    kind = _watched_array(noise)
    return reference(
        **{name: value.view(kind) if _is_float(value) else value for name, value in keywords.items()}
    ), True
