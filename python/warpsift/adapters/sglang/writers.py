"""The kernels that write keys and values, or MLA's latents, into the paged cache."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from warpsift import Entry
from warpsift.adapters import Installation
from warpsift.adapters._contracts import FLOATS, INDICES
from warpsift.adapters._imports import has_module, missing
from warpsift.adapters.sglang.jit import missing_kernel

_PACKAGE = "sglang.kernels.ops.kvcache"
_ROWS, _FLASH, _MLA = (f"{_PACKAGE}.{module}" for module in ("kvcache", "cache_ops", "mla_buffer"))

_FLOAT8 = ["float8_e4m3fn", "float8_e5m2"]
_SHARED: dict[str, Any] = {
    "index_dtypes": INDICES,
    "capturable": True,
    "repeatable": True,
    "batch_invariant": True,
    "values": "any_bits",
}
_ANY_BATCH = {"tokens": {"min": 0}}
_NO_SHORT_ADDRESSES = {"short_addresses": "the kernel needs a slot for every row of its source"}
_RESERVING: dict[str, Any] = {**_SHARED, "padding": "none", "reserved": "untouched"}
_NO_SENTINEL = {
    **_NO_SHORT_ADDRESSES,
    "padding": "SGLang sends padding to the reserved slot, and never uses -1",
}
_COMPILES = "each width of a row costs a compilation with nvcc"
_TWO_ENTRIES = "one entry point copies, and the one whose name ends in _float8 converts"


def _stored(tensor: Tensor) -> Tensor:
    """SGLang's pools hold float8 as bytes."""
    return tensor.view(torch.uint8) if tensor.element_size() == 1 else tensor


def _store_cache(
    key: Tensor, value: Tensor, key_cache: Tensor, value_cache: Tensor, slots: Tensor, reserved_slot: int
) -> None:
    width = key.shape[1] * key.shape[2]
    rows = (_stored(tensor).view(-1, width) for tensor in (key, value, key_cache, value_cache))
    importlib.import_module(_ROWS).store_cache(*rows, slots, reserved_skip_index=reserved_slot)


def _reshape_and_cache(
    key: Tensor, value: Tensor, key_cache: Tensor, value_cache: Tensor, slots: Tensor
) -> None:
    tensors = map(_stored, (key, value, key_cache, value_cache))
    importlib.import_module(_FLASH).launch_reshape_and_cache_flash(*tensors, slots)


def _reshape_and_cache_float8(
    key: Tensor,
    value: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    slots: Tensor,
    key_scale: Tensor,
    value_scale: Tensor,
) -> None:
    importlib.import_module(_FLASH).launch_reshape_and_cache_flash(
        key, value, key_cache, value_cache, slots, k_scale=key_scale, v_scale=value_scale
    )


def _as_pool(cache: Tensor) -> Tensor:
    """Views a cache as SGLang's pool: rows of one head, with a page dimension only if pages have gaps."""
    is_run = cache.shape[1] == 1 or cache.stride(0) == cache.shape[1] * cache.stride(1)
    return (cache.view(-1, cache.shape[2]) if is_run else cache).unsqueeze(-2)


def _mla(latent: Tensor, rope: Tensor, mla_cache: Tensor, slots: Tensor, reserved_slot: int) -> None:
    sources = (_stored(source).unsqueeze(1) for source in (latent, rope))
    importlib.import_module(_MLA).set_mla_kv_buffer_triton(
        _as_pool(_stored(mla_cache)), slots, *sources, reserved_skip_index=reserved_slot
    )


def _mla_float8(latent: Tensor, rope: Tensor, mla_cache: Tensor, slots: Tensor, reserved_slot: int) -> None:
    importlib.import_module(_MLA).set_mla_kv_buffer_triton_fp8_quant(
        _as_pool(_stored(mla_cache)),
        slots,
        latent.unsqueeze(1),
        rope.unsqueeze(1),
        mla_cache.dtype,
        reserved_skip_index=reserved_slot,
    )


def _store_cache_entry() -> Entry:
    by_rows = "the kernel sees a cache as evenly spaced rows, each with all heads of a token"
    return Entry(
        "kv.write",
        _store_cache,
        name="kv.store_cache",
        unavailable=missing_kernel(_ROWS),
        dtypes=FLOATS + _FLOAT8,
        layouts=["nhd", "token_stride", "offset", "far"],
        limits={**_ANY_BATCH, "heads": {"values": [1, 3, 8]}, "head_size": {"values": [64, 128]}},
        left_out={
            **dict.fromkeys(("hnd", "interleaved", "block_stride", "inner_strides", "head_stride"), by_rows),
            **_NO_SENTINEL,
            "v_head_size": "the op gives keys and values the same head size",
            "cache_dtype": "the kernel copies bytes, and the pool converts them beforehand",
            "unaligned": "the launcher refuses rows that are not aligned to its vectors",
            "heads": _COMPILES,
            "head_size": _COMPILES,
        },
        **_RESERVING,
    )


def _flash_entries(float8_is_missing: str | None) -> Iterator[Entry]:
    unavailable = missing(_FLASH)
    strides = ["block_stride", "inner_strides", "token_stride"]
    contract: dict[str, Any] = {
        **_SHARED,
        "layouts": ["nhd", "hnd", "interleaved", *strides, "offset", "unaligned", "far"],
        "limits": _ANY_BATCH,
        "recompiles_on": ["heads", "head_size", "block_size"],
        "padding": "sentinel",
        "left_out": {
            **_NO_SHORT_ADDRESSES,
            "head_stride": "SGLang calls the kernel only for sources whose heads are dense",
            "reserved": "the kernel has no reserved slot, and stores a token for slot 0 like any other",
            "cache_dtype": _TWO_ENTRIES,
            "swa_slot_mapping": "the op has no second table from slots to slots",
        },
    }
    name = "kv.reshape_and_cache_flash"
    yield Entry(
        "kv.write",
        _reshape_and_cache,
        name=name,
        unavailable=unavailable,
        dtypes=FLOATS + _FLOAT8,
        **contract,
    )
    contract["left_out"] = {
        **contract["left_out"],
        **dict.fromkeys(_FLOAT8, "the kernel would scale a float8 source again"),
        "scales": "the kernel reads one scale for all heads",
    }
    yield Entry(
        "kv.write",
        _reshape_and_cache_float8,
        name=f"{name}_float8",
        unavailable=float8_is_missing or unavailable,
        dtypes=FLOATS,
        cache_dtype="float8",
        **contract,
    )


def _mla_entries(float8_is_missing: str | None) -> Iterator[Entry]:
    unavailable = missing(_MLA)
    paged = has_module(f"{_PACKAGE}.paged_rows")
    layouts = ["nhd", "inner_strides", "token_stride", "offset", "far"]
    not_paged = {"block_stride": "the kernel sees a cache as evenly spaced rows"}
    left_out = {
        **_NO_SENTINEL,
        **dict.fromkeys(("hnd", "interleaved"), "MLA's pool is one tensor with one head"),
        "cache_dtype": _TWO_ENTRIES,
        "dcp_world_size": "the op has no ranks that share the slots of a cache",
    }
    # Rows of 36 + 64 elements of 8 or 16 bits are not a multiple of 16 bytes, so Triton writes them.
    widths = {"head_size": {"values": [36, 512]}, "rope_size": {"values": [64]}}
    contract: dict[str, Any] = {
        **_RESERVING,
        "layouts": [*layouts, "block_stride"] if paged else layouts,
        "limits": {**_ANY_BATCH, **widths},
        "left_out": {
            **left_out,
            **({} if paged else not_paged),
            **dict.fromkeys(widths, _COMPILES),
            "unaligned": "the launcher refuses rows that are not aligned to its vectors",
        },
    }
    yield Entry(
        "kv.write",
        _mla,
        name="kv.mla",
        unavailable=unavailable,
        dtypes=FLOATS + _FLOAT8,
        **contract,
    )
    contract = {
        **_RESERVING,
        "layouts": [*layouts, "unaligned"],
        "limits": _ANY_BATCH,
        "recompiles_on": ["head_size", "rope_size"],
        "left_out": {
            **left_out,
            **not_paged,
            **dict.fromkeys(_FLOAT8, "SGLang copies a float8 source with kv.mla's kernel"),
        },
    }
    yield Entry(
        "kv.write",
        _mla_float8,
        name="kv.mla_float8",
        unavailable=float8_is_missing or unavailable,
        dtypes=FLOATS,
        cache_dtype="float8",
        **contract,
    )


def entries(library: Installation) -> Iterator[Entry]:
    """The writers of the default pool, of a head-major pool and of MLA's pool."""
    too_old = torch.cuda.is_available() and torch.cuda.get_device_capability() < (8, 9)
    float8_is_missing = "float8 needs a GPU of compute capability 8.9" if too_old else None
    if library.wants("kv.store_cache"):
        yield _store_cache_entry()
    if library.wants("kv.reshape_and_cache_flash"):
        yield from _flash_entries(float8_is_missing)
    if library.wants("kv.mla"):
        yield from _mla_entries(float8_is_missing)
