"""The quantisation to MXFP8, the fused rotary embedding of MLA, and the batch-invariant RMS norm."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from warpsift import Entry
from warpsift.adapters._contracts import FLOATS, INDICES
from warpsift.adapters._imports import missing, source_has
from warpsift.adapters.megatron.without_gpu import as_cuda

BATCH_INVARIANT = "megatron.core.transformer.custom_layers.batch_invariant_kernels"
_MXFP8 = "megatron.core.inference.quantization.mxfp8_quantize"
_ROPE = "megatron.core.fusions.fused_mla_yarn_rope_apply"
_PROMISES: dict[str, Any] = {
    "dtypes": FLOATS,
    "capturable": True,
    "repeatable": True,
    "batch_invariant": True,
}


def _unswizzled(swizzled: Tensor, tokens: int, groups: int) -> Tensor:
    """Decodes cuBLAS's swizzled scales: tiles of 128 rows by 4 groups, where rows 32 apart are adjacent."""
    tiles = swizzled.view(torch.uint8).view(-(-tokens // 128), -(-groups // 4), 32, 4, 4)
    exponents = tiles.permute(0, 3, 2, 1, 4).flatten(3).flatten(0, 2)[:tokens, :groups]
    return (exponents.int() << 23).clamp(min=1 << 22).view(torch.float32)  # The exponent 0 is 2^-127.


def _mxfp8(x: Tensor, group_size: int, power_of_two: int) -> dict[str, Tensor]:
    quantized, scales = importlib.import_module(_MXFP8).mxfp8_quantize(as_cuda(x))
    return {"quantized": quantized, "scales": _unswizzled(scales, len(x), x.shape[1] // group_size)}


def _mla_rope(positions: Tensor, cos_sin: Tensor, interleaved: int, query: Tensor) -> None:
    """The kernel rotates the end of a head, so it gets a view that ends with the rotated elements."""
    rotary_size = cos_sin.shape[1]
    rotated = query[..., :rotary_size]
    if not interleaved:
        # It always reads pairs of neighbours, and by default writes them to the two halves.
        rotated.copy_(torch.stack(rotated.chunk(2, dim=-1), dim=-1).flatten(2))
    cos, sin = (half.repeat(1, 2)[:, None, None] for half in cos_sin.chunk(2, dim=1))
    one_sequence = torch.arange(2, dtype=torch.int32, device=query.device) * len(query)
    importlib.import_module(_ROPE).fused_mla_rope_inplace(
        rotated,
        cos,
        sin,
        0,
        rotary_size,
        one_sequence,
        remove_interleaving=bool(interleaved),
        position_ids=positions,
    )


def _rms_norm(x: Tensor, weight: Tensor, eps: float, unit_offset: int) -> Tensor:
    function = importlib.import_module(BATCH_INVARIANT).BatchInvariantRMSNormFn
    return function.apply(as_cuda(x), weight, eps, bool(unit_offset))


def entries() -> Iterator[Entry]:
    """Each takes every layout unless it says otherwise."""
    layouts = ["row_stride", "offset", "unaligned", "far"]
    own_output = {"strided_output": "it allocates its own output"}
    yield Entry(
        "layer.quantize",
        _mxfp8,
        name="layer.mxfp8",
        unavailable=missing(_MXFP8),
        returns=["quantized", "scales"],
        layouts=layouts,
        limits={
            "tokens": {"min": 0},
            "group_size": {"values": [32]},
            "groups": {"max": 1024},
            "power_of_two": {"min": 1},
        },
        recompiles_on=["groups"],
        working_dtype="float32",
        left_out={
            **own_output,
            "group_size": "MXFP8 has a scale for every 32 elements",
            "power_of_two": "its scales are always powers of two",
            "groups": "one program holds a whole row",
        },
        **_PROMISES,
    )
    yield Entry(
        "layer.rms_norm",
        _rms_norm,
        name="layer.rms_norm",
        unavailable=missing(BATCH_INVARIANT),
        layouts=layouts,
        limits={"tokens": {"min": 0}},
        working_dtype="float32",
        left_out=own_output,
        **_PROMISES,
    )
    if not missing(_ROPE) and not source_has(_ROPE, "def fused_mla_rope_inplace("):
        return
    yield Entry(
        "layer.rope",
        _mla_rope,
        name="layer.mla_rope",
        unavailable=missing(_ROPE),
        cases=100,
        index_dtypes=INDICES,
        layouts=[*layouts, "inner_strides"],
        limits={
            "tokens": {"min": 0},
            "rotary_size": {"values": [32, 64]},
            "kv_heads": {"values": [1]},
            "group": {"values": [5, 16]},
        },
        working_dtype="input",
        left_out=dict.fromkeys(
            ("rotary_size", "kv_heads", "group"), "each size compiles eight configurations"
        ),
        **_PROMISES,
    )
