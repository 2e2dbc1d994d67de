"""The Triton kernel that writes keys and values into the paged cache."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from warpsift import Entry
from warpsift.adapters._contracts import FLOATS
from warpsift.adapters._imports import accepts, missing
from warpsift.adapters.vllm.kv import caches
from warpsift.adapters.vllm.kv.caches import as_stored, dtype_name

_MODULE = "vllm.v1.attention.ops.triton_reshape_and_cache_flash"
_E4M3 = "float8_e4m3fn"


def _wrapper() -> Callable[..., None]:
    wrapper: Callable[..., None] = importlib.import_module(_MODULE).triton_reshape_and_cache_flash
    return wrapper


def _write(
    key: Tensor,
    value: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    slots: Tensor,
    key_scale: Tensor,
    value_scale: Tensor,
) -> None:
    _wrapper()(key, value, key_cache, value_cache, slots, dtype_name(key_cache), key_scale, value_scale)


def _write_5d(
    key: Tensor,
    value: Tensor,
    packed_key_cache: Tensor,
    transposed_value_cache: Tensor,
    slots: Tensor,
    key_scale: Tensor,
    value_scale: Tensor,
) -> None:
    stored = as_stored(packed_key_cache), as_stored(transposed_value_cache)
    _wrapper()(key, value, *stored, slots, dtype_name(packed_key_cache), key_scale, value_scale)


def _write_interleaved(
    key: Tensor,
    value: Tensor,
    packed_key_cache: Tensor,
    packed_value_cache: Tensor,
    slots: Tensor,
    key_scale: Tensor,
    value_scale: Tensor,
) -> None:
    stored = as_stored(packed_key_cache), as_stored(caches.as_transposed(packed_value_cache))
    pack = packed_value_cache.shape[-1]
    _wrapper()(key, value, *stored, slots, dtype_name(packed_key_cache), key_scale, value_scale, pack)


def _entry(name: str, kernel: Callable[..., None], *, float8: bool) -> Entry:
    unavailable = missing(_MODULE)
    if float8 and torch.cuda.is_available() and torch.cuda.get_device_capability() < (8, 9):
        unavailable = "float8 needs a GPU of compute capability 8.9"
    left_out = {
        **caches.LEFT_OUT,
        "float8_e5m2": "the wrapper and the backends that call it treat every float8 cache as e4m3",
        "scales": "the kernel reads one scale for all heads",
        "quotient": "Triton's float32 division is not correctly rounded on a GPU",
    }
    if float8:
        left_out["cache_dtype"] = f"{name} tests the model's own dtype, and the wrapper stores no e5m2"
    else:
        left_out |= dict.fromkeys(("cache_dtype", _E4M3), f"{name}_float8 tests float8")
    return Entry(
        "kv.write",
        kernel,
        name=f"{name}_float8" if float8 else name,
        unavailable=unavailable,
        left_out=left_out,
        cases=300,
        dtypes=[*FLOATS, _E4M3] if float8 else FLOATS,
        cache_dtype=_E4M3 if float8 else "source",
        index_dtypes=["int64", "int32"],
        layouts=caches.LAYOUTS,
        limits={"tokens": {"min": 0}},
        recompiles_on=["heads", "head_size", "block_size"],
        **caches.PROMISES,
    )


def entries() -> Iterator[Entry]:
    """The writer on each form of cache, of the model's own dtype and of float8."""
    forms: dict[str, Callable[..., None]] = {"kv.writer": _write, "kv.writer_5d": _write_5d}
    if missing(_MODULE) or accepts(_wrapper(), "interleaved_v_pack_factor"):
        forms["kv.writer_5d_interleaved"] = _write_interleaved
    for name, kernel in forms.items():
        yield _entry(name, kernel, float8=False)
        yield _entry(name, kernel, float8=True)
