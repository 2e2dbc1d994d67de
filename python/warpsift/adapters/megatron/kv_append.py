"""The Triton kernel that appends keys and values to the paged cache."""

from __future__ import annotations

import inspect

from torch import Tensor

import warpsift
from warpsift import Entry
from warpsift.adapters._imports import missing
from warpsift.adapters.megatron.without_gpu import as_cuda


def _append(key: Tensor, value: Tensor, kv_cache: Tensor, block_ids: Tensor, block_offsets: Tensor) -> None:
    from megatron.core.inference.contexts.fused_kv_append_kernel import (
        triton_append_key_value_cache as append,
    )

    # Newer releases skip the dummy block. The op does not say which it is, so name one that no token has.
    dummy = (
        {"dummy_block_idx": len(kv_cache)}
        if "dummy_block_idx" in inspect.signature(append).parameters
        else {}
    )
    append(
        layer_number=0,
        key=as_cuda(key.unsqueeze(1)),
        value=as_cuda(value.unsqueeze(1)),
        memory_buffer=as_cuda(kv_cache.transpose(0, 1).unsqueeze(1)),
        padded_active_token_count=len(block_ids),
        token_to_block_idx=block_ids,
        token_to_local_position_within_kv_block=block_offsets,
        **dummy,
    )


def entry() -> Entry:
    """The writer, on a cache of one layer."""
    interpreted = warpsift.device() == "cpu"
    small = {"tokens": {"min": 0, "max": 16}, "heads": {"max": 4}, "elements": {"max": 1 << 18}}
    return Entry(
        "kv.write",
        _append,
        name="kv.append",
        unavailable=missing("megatron.core.inference.contexts.fused_kv_append_kernel"),
        cases=100 if interpreted else 300,
        dtypes=["float32", "float16", "bfloat16"],
        index_dtypes=["int32", "int64"],
        layouts=["nhd", "token_stride", "head_stride", "offset"],
        limits=small if interpreted else {"tokens": {"min": 0}},
        recompiles_on=[] if interpreted else ["head_size"],
        capturable=not interpreted,
        short_addresses="allowed",
        values="any_bits",
    )
