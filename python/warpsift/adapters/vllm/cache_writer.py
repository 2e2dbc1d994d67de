"""The Triton kernel that writes keys and values into the paged cache."""

from __future__ import annotations

import torch
from torch import Tensor

import warpsift
from warpsift import Entry
from warpsift.adapters._imports import missing


def _write(key: Tensor, value: Tensor, key_cache: Tensor, value_cache: Tensor, slots: Tensor) -> None:
    from vllm.v1.attention.ops.triton_reshape_and_cache_flash import triton_reshape_and_cache_flash

    scale = torch.ones((), device=key.device)
    triton_reshape_and_cache_flash(key, value, key_cache, value_cache, slots, "auto", scale, scale)


def entry() -> Entry:
    """The writer, on a cache of the model's own dtype."""
    interpreted = warpsift.device() == "cpu"
    return Entry(
        "kv.write",
        _write,
        name="kv.writer",
        unavailable=missing("vllm.v1.attention.ops.triton_reshape_and_cache_flash"),
        cases=100 if interpreted else 300,
        dtypes=["float32", "float16", "bfloat16"],
        index_dtypes=["int64"],
        layouts=["nhd", "hnd", "interleaved", "block_stride", "inner_strides", "token_stride", "offset"],
        limits={"tokens": {"max": 32}, "elements": {"max": 1 << 18}} if interpreted else {},
        recompiles_on=[] if interpreted else ["heads", "head_size", "block_size"],
        capturable=not interpreted,
        padding="sentinel",
        short_addresses="allowed",
        values="any_bits",
    )
