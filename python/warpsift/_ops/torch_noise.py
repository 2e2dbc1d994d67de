"""Runs a reference in torch with an error added to each arithmetic operation."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from warpsift._ops.noise import APPROXIMATED, FAST_MATH_ERROR, Noise

# These only move, compare, select or make values. Views do too, and any other operation counts as arithmetic.
_EXACT = frozenset(
    [
        "abs",
        "neg",
        "sign",
        "sgn",
        "copysign",
        "relu",
        "clamp",
        "clamp_min",
        "clamp_max",
        "hardtanh",
        "maximum",
        "minimum",
        "fmax",
        "fmin",
        "max",
        "min",
        "amax",
        "amin",
        "aminmax",
        "cummax",
        "cummin",
        "floor",
        "ceil",
        "round",
        "trunc",
        "where",
        "masked_fill",
        "masked_select",
        "masked_scatter",
        "nan_to_num",
        "clone",
        "copy",
        "_to_copy",
        "_unsafe_view",
        "lift_fresh_copy",
        "cat",
        "stack",
        "repeat",
        "repeat_interleave",
        "roll",
        "flip",
        "tril",
        "triu",
        "diag_embed",
        "constant_pad_nd",
        "index",
        "_unsafe_index",
        "index_select",
        "index_put",
        "_index_put_impl",
        "index_copy",
        "index_fill",
        "gather",
        "scatter",
        "take",
        "put",
        "embedding",
        "slice_scatter",
        "select_scatter",
        "sort",
        "topk",
        "kthvalue",
        "median",
        "_unique2",
        "unique_dim",
        "unique_consecutive",
        "fill",
        "zero",
        "zeros",
        "zeros_like",
        "ones",
        "ones_like",
        "empty",
        "empty_like",
        "empty_strided",
        "full",
        "full_like",
        "new_zeros",
        "new_ones",
        "new_empty",
        "new_full",
        "scalar_tensor",
        "arange",
        "eye",
        "resize",
        "unsafe_split",
        "eq",
        "ne",
        "lt",
        "le",
        "gt",
        "ge",
        "equal",
        "any",
        "all",
        "nonzero",
        "count_nonzero",
        "signbit",
        "searchsorted",
        "bucketize",
        "isnan",
        "isinf",
        "isposinf",
        "isneginf",
        "isin",
        "argmax",
        "argmin",
        "logical_not",
        "logical_and",
        "logical_or",
        "_local_scalar_dense",
    ]
)
_PRODUCTS = ("mm", "mv", "dot", "conv", "attention", "linear")
# These return values outside torch, where later arithmetic gets no errors.
_ESCAPES = frozenset({"numpy", "__array__", "tolist", "item", "__float__"})


def _is_float(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def _on_floats(change: Callable[[Any], Any], value: Any) -> Any:
    """Applies `change` to each float tensor. The dispatcher nests values only in lists and tuples."""
    if isinstance(value, (list, tuple)):
        return type(value)([_on_floats(change, item) for item in value])
    return change(value) if _is_float(value) else value


class _Operation(NamedTuple):
    """The cached properties of a torch operation. Looking them up takes longer than running it."""

    name: str
    is_exact: bool
    is_mutable: bool
    is_pointwise: bool
    is_product: bool


@functools.cache
def _operation(function: Any) -> _Operation:
    name = function.overloadpacket.__name__.removesuffix("_")
    return _Operation(
        name,
        function.is_view or name in _EXACT,
        function._schema.is_mutable,
        torch.Tag.pointwise in function.tags,
        any(word in name for word in _PRODUCTS),
    )


class _Arithmetic(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, noise: Noise) -> None:
        super().__init__()
        self._noise = noise

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Nothing here is compiled, and importing the compiler takes seconds."""
        return False

    def __torch_dispatch__(
        self, function: Any, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        operation = _operation(function)
        accumulates = "index_put" in operation.name and (kwargs.get("accumulate") or args[3:4] == (True,))
        if operation.is_exact and not accumulates:
            return function(*args, **kwargs)
        if operation.is_mutable:
            return self._in_place(function, args, kwargs)
        before, after = self._errors(operation, args)
        return _on_floats(after, function(*_on_floats(before, args), **kwargs))

    def _in_place(self, function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Runs an in-place operation, and adds errors only to the elements that it changed."""
        target = kwargs.get("out", args[0])
        if not _is_float(target):
            return function(*args, **kwargs)
        before, after = self._errors(_operation(function), args)
        was = target.clone()
        result = function(*_on_floats(lambda each: each if each is target else before(each), args), **kwargs)
        target.copy_(
            torch.where(target == was, target, after(target)) if was.shape == target.shape else after(target)
        )
        return result

    def _errors(self, operation: _Operation, args: Sequence[Any]) -> tuple[Any, Any]:
        """Returns the functions that add errors to the operands and to the results."""
        noise, name = self._noise, operation.name
        absolute = FAST_MATH_ERROR if name in APPROXIMATED else None
        if name == "gelu":
            absolute = FAST_MATH_ERROR * args[0].abs()
        if operation.is_pointwise:
            return noise.operand, lambda result: noise.result(result, absolute)
        operands: list[Any] = []
        _on_floats(operands.append, args)
        if name in ("sum", "mean") and len(args) == 1:
            operands = [args[0].reshape(-1)]
        roundoff = noise.reduction_roundoff(operands, product=operation.is_product)
        return (
            lambda operand: noise.moved(operand, roundoff),
            lambda result: noise.moved(result, roundoff, underflow=True, absolute=absolute),
        )


class _Escapes(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.seen = False

    def __torch_function__(
        self, function: Any, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        self.seen |= getattr(function, "__name__", "") in _ESCAPES and _is_float(args[0])
        return function(*args, **kwargs or {})


def run(reference: Callable[..., Any], keywords: dict[str, Any], noise: Noise) -> tuple[Any, bool]:
    """Returns the reference's result, and whether some arithmetic may have escaped the errors."""
    with _Escapes() as escapes, _Arithmetic(noise):
        return reference(**keywords), escapes.seen
