"""The CUDA kernels that write into the paged cache."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from warpsift import Entry
from warpsift.adapters._contracts import FLOATS
from warpsift.adapters._imports import accepts, missing
from warpsift.adapters.vllm import extension
from warpsift.adapters.vllm.kv import caches
from warpsift.adapters.vllm.kv.caches import as_stored, dtype_name

_WARP = 32


def _flash(
    key: Tensor,
    value: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    slots: Tensor,
    key_scale: Tensor,
    value_scale: Tensor,
) -> None:
    from vllm import _custom_ops as ops

    stored = as_stored(key_cache), as_stored(value_cache)
    ops.reshape_and_cache_flash(key, value, *stored, slots, dtype_name(key_cache), key_scale, value_scale)


def _paged(
    key: Tensor,
    value: Tensor,
    packed_key_cache: Tensor,
    transposed_value_cache: Tensor,
    slots: Tensor,
    key_scale: Tensor,
    value_scale: Tensor,
) -> None:
    from vllm import _custom_ops as ops

    stored = as_stored(packed_key_cache), as_stored(transposed_value_cache)
    ops.reshape_and_cache(key, value, *stored, slots, dtype_name(packed_key_cache), key_scale, value_scale)


def _paged_interleaved(
    key: Tensor,
    value: Tensor,
    packed_key_cache: Tensor,
    packed_value_cache: Tensor,
    slots: Tensor,
    key_scale: Tensor,
    value_scale: Tensor,
) -> None:
    from vllm import _custom_ops as ops

    stored = as_stored(packed_key_cache), as_stored(caches.as_transposed(packed_value_cache))
    name = dtype_name(packed_key_cache)
    ops.reshape_and_cache(key, value, *stored, slots, name, key_scale, value_scale, interleaved_v=True)


def _mla(latent: Tensor, rope: Tensor, mla_cache: Tensor, slots: Tensor, scale: Tensor | None = None) -> None:
    from vllm import _custom_ops as ops

    # The engine tells the kernel when the scale is 1.
    skip = {"skip_scale": scale is None} if _takes("concat_and_cache_mla", "skip_scale") else {}
    if scale is None:
        scale = torch.ones((), device=latent.device)
    ops.concat_and_cache_mla(latent, rope, as_stored(mla_cache), slots, dtype_name(mla_cache), scale, **skip)


def _takes(op: str, parameter: str) -> bool:
    from vllm import _custom_ops as ops

    return accepts(getattr(ops, op), parameter)


def _unavailable(op: str) -> str | None:
    return extension.missing_op(f"_C_cache_ops::{op}") or missing("vllm._custom_ops")


def _entry(
    op: str, kernel: Callable[..., None], left_out: dict[str, str], suffix: str = "", **contract: Any
) -> Entry:
    no_float8 = "the op refuses a float8 source"
    shared: dict[str, Any] = {
        "dtypes": FLOATS,
        "index_dtypes": ["int64"],
        "layouts": caches.LAYOUTS,
        "limits": {"tokens": {"min": 0}},
        "cache_dtype": "any",
        "quotient": "exact",
        **caches.PROMISES,
    }
    return Entry(
        "kv.write",
        kernel,
        name=f"cuda.{op}{suffix}",
        unavailable=_unavailable(op),
        left_out={
            "int32": "the op refuses slots that are not int64",
            "float8_e4m3fn": no_float8,
            "float8_e5m2": no_float8,
            **caches.LEFT_OUT,
            **left_out,
        },
        **shared | contract,
    )


def _flash_entries() -> Iterator[Entry]:
    """Heads narrower than a warp can hang the kernel, so they get their own entry point."""
    op = "reshape_and_cache_flash"
    left_out = {
        "v_head_size": "kv.write cannot describe values that are wider or narrower than the keys",
        "kv_cache_dtype": "kv.write cannot describe nvfp4, whose scales the kernel computes",
    }
    for suffix, head_size, others in (
        ("", {"min": _WARP}, f"cuda.{op}_narrow tests the smaller sizes"),
        ("_narrow", {"max": _WARP - 1}, f"cuda.{op} tests the larger sizes"),
    ):
        limits = {"tokens": {"min": 0}, "head_size": head_size}
        yield _entry(op, _flash, left_out | {"head_size": others}, suffix, limits=limits, scales="per_head")


def _paged_entries() -> Iterator[Entry]:
    op = "reshape_and_cache"
    strided = ("interleaved", "block_stride", "inner_strides")
    layouts = [layout for layout in caches.LAYOUTS if layout not in strided]
    left_out = {
        **dict.fromkeys(strided, "the kernel needs dense caches, and the engine gives others to Triton"),
        "scales": "the kernel reads one scale for all heads",
    }
    yield _entry(op, _paged, left_out, layouts=layouts)
    if _unavailable(op) or _takes(op, "interleaved_v"):
        yield _entry(op, _paged_interleaved, left_out, "_interleaved", layouts=layouts)


def entries() -> Iterator[Entry]:
    """Each takes caches of the model's own dtype and of both float8 dtypes."""
    yield from _flash_entries()
    yield from _paged_entries()
    left_out = {
        "head_stride": "an MLA token has no heads",
        "scales": "an MLA token has no heads",
        "rope_size": "kv.write cannot describe a token without a rotary part",
        "kv_cache_dtype": "kv.write cannot describe fp8_ds_mla and nvfp4_ds_mla, whose rows mix dtypes",
    }
    yield _entry("concat_and_cache_mla", _mla, left_out)
