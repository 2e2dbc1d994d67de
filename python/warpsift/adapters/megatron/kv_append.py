"""The Triton kernel that appends keys and values to the paged cache."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from warpsift import Entry
from warpsift.adapters._contracts import FLOATS, INDICES
from warpsift.adapters._imports import accepts, missing
from warpsift.adapters.megatron.without_gpu import as_cuda

_MODULE = "megatron.core.inference.contexts.fused_kv_append_kernel"


def _wrapper() -> Callable[..., None]:
    wrapper: Callable[..., None] = importlib.import_module(_MODULE).triton_append_key_value_cache
    return wrapper


def _append(
    key: Tensor, value: Tensor, kv_cache: Tensor, block_ids: Tensor, block_offsets: Tensor, **rest: int
) -> None:
    # A release that skips the dummy block needs its index. The op keeps requests out of the block of the
    # reserved slot and sends padding there, as the context does with its dummy block.
    dummy = {"dummy_block_idx": rest["reserved_slot"] // kv_cache.shape[2]} if rest else {}
    # Only in the engine's inference mode is the kernel launched as a programmatic dependent.
    with torch.inference_mode():
        _wrapper()(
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
    unavailable = missing(_MODULE)
    left_out = {
        **dict.fromkeys(
            ("float8_e4m3fn", "float8_e5m2", "cache_dtype"), "the context's cache has the model's own dtype"
        ),
        "padding": "the kernel takes no negative block id, and the context sends padding to its dummy block",
        "layer_number": "it only selects a view of the cache, as the layout offset does",
    }
    dummy: dict[str, Any] = {}
    if not unavailable and accepts(_wrapper(), "dummy_block_idx"):
        dummy = {"arguments": ["reserved_slot"], "reserved": "untouched"}
    else:
        left_out["reserved"] = "this release stores padding tokens in the dummy block"
    return Entry(
        "kv.write",
        _append,
        name="kv.append",
        unavailable=unavailable,
        left_out=left_out,
        cases=300,
        dtypes=FLOATS,
        index_dtypes=INDICES,
        layouts=[
            "nhd",
            "hnd",
            "interleaved",
            "block_stride",
            "inner_strides",
            "token_stride",
            "head_stride",
            "offset",
            "unaligned",
            "far",
        ],
        limits={"tokens": {"min": 0}},
        recompiles_on=["head_size"],
        capturable=True,
        repeatable=True,
        batch_invariant=True,
        short_addresses="allowed",
        values="any_bits",
        **dummy,
    )
