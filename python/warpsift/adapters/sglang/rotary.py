"""The kernels of the rotary position embedding."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterator
from typing import Any

from torch import Tensor

from warpsift import Entry
from warpsift.adapters import Installation
from warpsift.adapters._contracts import FLOATS, INDICES
from warpsift.adapters._imports import has_module, missing
from warpsift.adapters.sglang.jit import missing_kernel

_CUDA = "sglang.kernels.ops.attention.rope"
_TRITON = "sglang.kernels.ops.attention.rotary_triton"


def _fused(positions: Tensor, cos_sin_float32: Tensor, interleaved: int, query: Tensor, key: Tensor) -> None:
    rotated = (heads[..., : cos_sin_float32.shape[1]] for heads in (query, key))
    importlib.import_module(_CUDA).apply_rope_inplace(
        *rotated, cos_sin_float32, positions, is_neox=not interleaved
    )


def _fallback(
    positions: Tensor, cos_sin: Tensor, interleaved: int, query: Tensor, key: Tensor | None = None
) -> None:
    importlib.import_module(_CUDA).rotary_embedding(
        positions, query, key, query.shape[2], cos_sin, not interleaved
    )


def _multimodal(alternating: bool) -> Callable[..., None]:
    """A text token has one position on all three axes, so how the axes divide the pairs does not matter."""

    def rotate(positions: Tensor, cos_sin: Tensor, interleaved: int, query: Tensor, key: Tensor) -> None:
        pairs = cos_sin.shape[1] // 2
        sections = [pairs - 2 * (pairs // 3), pairs // 3, pairs // 3]
        rows = (heads.view(len(heads), heads.shape[1] * heads.shape[2]) for heads in (query, key))
        sizes = (query.shape[2], 2 * pairs)
        importlib.import_module(_TRITON).triton_mrope_fused(
            *rows,
            cos_sin,
            positions.expand(3, -1),
            sections,
            *sizes,
            alternating,
            False,
            not interleaved,
            None,
        )

    return rotate


def _entry(
    name: str,
    function: Callable[..., Any],
    unavailable: str | None,
    left_out: dict[str, str],
    **contract: Any,
) -> Entry:
    usual: dict[str, Any] = {"dtypes": FLOATS, "index_dtypes": INDICES, "working_dtype": "input"}
    contract = {**usual, "batch_invariant": True, **contract}
    return Entry(
        "layer.rope",
        function,
        name=f"rope.{name}",
        unavailable=unavailable,
        capturable=True,
        repeatable=True,
        left_out={
            "contiguous": "the kernel takes no stride for the table",
            "cos_sin": "the kernel takes a table of float32",
            "cos_sin_float32": "the layer converts the table to the query's dtype",
            "working_dtype": "the kernel multiplies in the query's dtype",
            **left_out,
        },
        **contract,
    )


def _cuda_entries() -> Iterator[Entry]:
    yield _entry(
        "fused",
        _fused,
        missing_kernel(_CUDA),
        {
            "float32": "the kernel takes only dtypes of 16 bits",
            "rotary_size": "each value costs a compilation with nvcc",
            **dict.fromkeys(("head_size", "unaligned"), "the kernel loads whole vectors"),
            "inner_strides": "the launcher needs the same stride between the heads of query and key",
        },
        dtypes=["float16", "bfloat16"],
        working_dtype="float32",
        layouts=["row_stride", "offset", "far"],
        contiguous=["cos_sin_float32"],
        limits={"rotary_size": {"values": [64, 128]}, "head_size": {"multiple_of": 8}},
    )
    yield _entry(
        "fallback",
        _fallback,
        missing_kernel(_CUDA),
        {"int32": "the launcher takes positions of int64"},
        index_dtypes=["int64"],
        layouts=["row_stride", "inner_strides", "offset", "unaligned", "far"],
        limits={"tokens": {"min": 0}},
        contiguous=["cos_sin"],
    )


def _triton_entries() -> Iterator[Entry]:
    sizes = {"kv_heads": [1, 2], "group": [1, 7], "rotary_size": [64, 128], "head_size": [80, 128, 256]}
    for name, alternating in (("mrope", False), ("mrope_interleaved", True)):
        yield _entry(
            name,
            _multimodal(alternating),
            missing(_TRITON),
            {
                **dict.fromkeys(sizes, "each value costs a compilation"),
                "inner_strides": "the kernel takes the heads of a token as one dense row",
                "batch_invariant": "Triton's separate kernel for a batch of one may fuse other products",
            },
            batch_invariant=False,
            cases=300,
            layouts=["row_stride", "offset", "unaligned", "far"],
            contiguous=["cos_sin"],
            limits={"tokens": {"min": 0}, **{size: {"values": values} for size, values in sizes.items()}},
        )


def entries(library: Installation) -> Iterator[Entry]:
    """The default CUDA kernel, the one for other head sizes, and the Triton kernel of multimodal models."""
    if library.wants("rope.f") and has_module(_CUDA):
        yield from _cuda_entries()
    if library.wants("rope.mrope") and has_module(_TRITON):
        yield from _triton_entries()
