"""The Triton kernel that writes keys and values into the paged cache."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

import warpsift
from warpsift import Entry
from warpsift.adapters._imports import missing


def _write(key: Tensor, value: Tensor, key_cache: Tensor, value_cache: Tensor, slots: Tensor) -> None:
    from vllm.v1.attention.ops.triton_reshape_and_cache_flash import triton_reshape_and_cache_flash

    scale = torch.ones((), device=key.device)
    triton_reshape_and_cache_flash(key, value, key_cache, value_cache, slots, "auto", scale, scale)


def _write_float8(
    key: Tensor,
    value: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    slots: Tensor,
    key_scale: Tensor,
    value_scale: Tensor,
) -> None:
    from vllm.v1.attention.ops.triton_reshape_and_cache_flash import triton_reshape_and_cache_flash

    triton_reshape_and_cache_flash(key, value, key_cache, value_cache, slots, "fp8", key_scale, value_scale)


def entries() -> Iterator[Entry]:
    """The writer, on a cache of the model's own dtype and on one of float8."""
    interpreted = warpsift.device() == "cpu"
    unavailable = missing("vllm.v1.attention.ops.triton_reshape_and_cache_flash")
    shared: dict[str, Any] = {
        "cases": 100 if interpreted else 300,
        "index_dtypes": ["int64"],
        "layouts": ["nhd", "hnd", "interleaved", "block_stride", "inner_strides", "token_stride", "offset"],
        "limits": {"tokens": {"max": 32}, "elements": {"max": 1 << 18}} if interpreted else {},
        "recompiles_on": [] if interpreted else ["heads", "head_size", "block_size"],
        "capturable": not interpreted,
        "padding": "sentinel",
        "short_addresses": "allowed",
        "values": "any_bits",
    }
    lacks_float8 = not interpreted and torch.cuda.get_device_capability() < (8, 9)
    floats = ["float32", "float16", "bfloat16"]
    yield Entry("kv.write", _write, name="kv.writer", unavailable=unavailable, dtypes=floats, **shared)
    yield Entry(
        "kv.write",
        _write_float8,
        name="kv.writer_float8",
        unavailable="float8 needs a GPU of compute capability 8.9" if lacks_float8 else unavailable,
        dtypes=[*floats, "float8_e4m3fn"],
        cache_dtype="float8_e4m3fn",
        **shared,
    )
