"""What vLLM's compiled and Triton cache writers have in common."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

LAYOUTS = [
    "nhd",
    "hnd",
    "interleaved",
    "block_stride",
    "inner_strides",
    "token_stride",
    "offset",
    "unaligned",
    "far",
]
"""The layouts of a writer that reads the strides of its caches."""

PROMISES: dict[str, Any] = {
    "padding": "sentinel",
    "short_addresses": "allowed",
    "values": "any_bits",
    "capturable": True,
    "repeatable": True,
    "batch_invariant": True,
}

LEFT_OUT = {
    "head_stride": "the kernel takes only the stride from one token to the next",
    "reserved": "vLLM reserves no slot for padding, and marks it with -1",
}

_FLOAT8_NAMES = {torch.float8_e4m3fn: "fp8", torch.float8_e5m2: "fp8_e5m2"}


def dtype_name(cache: Tensor) -> str:
    """The engine's `kv_cache_dtype` for this cache."""
    return _FLOAT8_NAMES.get(cache.dtype, "auto")


def as_stored(cache: Tensor) -> Tensor:
    """The engine allocates a float8 cache as bytes."""
    return cache.view(torch.uint8) if cache.dtype in _FLOAT8_NAMES else cache


def as_transposed(packed_value_cache: Tensor) -> Tensor:
    """The engine gives an interleaved cache of values the shape of a plain one, and passes a flag."""
    blocks, heads, packs, head_size, pack = packed_value_cache.shape
    return packed_value_cache.view(blocks, heads, head_size, packs * pack)
