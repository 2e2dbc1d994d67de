"""The rotary embeddings: the compiled op, and the Triton kernel of multimodal models."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor

from warpsift import Entry
from warpsift.adapters import Installation
from warpsift.adapters._contracts import FLOATS, INDICES
from warpsift.adapters._imports import missing
from warpsift.adapters.vllm import extension
from warpsift.adapters.vllm.common import PURE, ROW_LAYOUTS, release_has

_MROPE = "vllm.model_executor.layers.rotary_embedding.mrope"


def _rotary(
    positions: Tensor, cos_sin: Tensor, interleaved: int, query: Tensor, key: Tensor | None = None
) -> None:
    from vllm import _custom_ops as ops

    ops.rotary_embedding(positions, query, key, query.shape[2], cos_sin, not interleaved)


def _rotary_float32_table(
    positions: Tensor, cos_sin_float32: Tensor, interleaved: int, query: Tensor, key: Tensor | None = None
) -> None:
    _rotary(positions, cos_sin_float32, interleaved, query, key)


def _mrope(positions: Tensor, cos_sin: Tensor, interleaved: int, query: Tensor, key: Tensor) -> None:
    """Each pair's angle is on the axis (time, height or width) that owns the pair. The other two hold NaN."""
    from vllm.model_executor.layers.rotary_embedding.mrope import triton_mrope

    pairs = cos_sin.shape[1] // 2
    sections = [pairs - 2 * (pairs // 3), pairs // 3, pairs // 3]
    pair = torch.arange(pairs, device=query.device).repeat(2)
    owner = (pair >= sections[0]).int() + (pair >= sections[0] + sections[1]).int()
    axes = torch.arange(3, device=query.device)[:, None, None]
    cos, sin = torch.where(owner == axes, cos_sin[positions], torch.nan).chunk(2, -1)
    heads = query.flatten(1), key.flatten(1)
    triton_mrope(*heads, cos, sin, sections, query.shape[2], 2 * pairs, False, not interleaved)


def _compiled_entries() -> Iterator[Entry]:
    """The third variant has gaps between heads, where the op uses the query's stride for the key too."""
    name = "cuda.rotary_embedding"
    for suffix, kernel, layouts in (
        ("", _rotary, ROW_LAYOUTS),
        ("_float32_table", _rotary_float32_table, ROW_LAYOUTS),
        ("_head_strides", _rotary, [*ROW_LAYOUTS, "inner_strides"]),
    ):
        yield Entry(
            "layer.rope",
            kernel,
            name=name + suffix,
            unavailable=extension.missing_wrapped_op("_C::rotary_embedding"),
            left_out={
                "int32": "the op refuses positions that are not int64",
                "inner_strides": f"{name}_head_strides tests it",
                "contiguous": "the op takes no stride for its table, which the layer allocates",
                "empty_batch": "the op divides by the number of tokens, which kills the process",
            },
            dtypes=FLOATS,
            index_dtypes=["int64"],
            layouts=layouts,
            contiguous=["cos_sin", "cos_sin_float32"],
            limits={"tokens": {"min": 1}},
            working_dtype="float32",
            **PURE,
        )


def entries(library: Installation) -> Iterator[Entry]:
    """Older releases' Triton kernel has only one form of pairs, and copies strided rows."""
    if library.wants("layer.mrope") and release_has(_MROPE, "triton_mrope", "is_neox_style"):
        yield Entry(
            "layer.rope",
            _mrope,
            name="layer.mrope",
            unavailable=missing(_MROPE),
            left_out={
                "inner_strides": "the wrapper takes a token's heads as one row",
                "working_dtype": "it multiplies in the table's dtype",
                "batch_invariant": "Triton's separate kernel for a batch of one fuses other products",
                "mrope_interleaved": "the adapter gives each axis one run of pairs",
            },
            cases=200,
            dtypes=FLOATS,
            index_dtypes=INDICES,
            layouts=ROW_LAYOUTS,
            limits={"tokens": {"min": 0}},
            recompiles_on=["kv_heads", "group", "rotary_size", "head_size"],
            working_dtype="input",
            capturable=True,
            repeatable=True,
        )
    if library.wants("cuda.rotary_embedding"):
        yield from _compiled_entries()
