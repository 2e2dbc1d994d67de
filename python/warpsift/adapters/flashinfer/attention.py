"""Paged attention through FlashInfer's wrappers: one plan and one run for each call."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from typing import Any

import flashinfer
import torch
from torch import Tensor

import warpsift
from warpsift.adapters._imports import NEEDS_GPU

_WORKSPACE_BYTES = 128 << 20  # What FlashInfer's manual recommends.


def unavailable(keywords: Mapping[str, Any]) -> str | None:
    if keywords.get("backend") != "fa3":
        return None
    is_hopper = warpsift.device() == "cuda" and torch.cuda.get_device_capability()[0] == 9
    return None if is_hopper else f"{NEEDS_GPU} of compute capability 9.0"


def load(contract: Mapping[str, Any], keywords: Mapping[str, Any]) -> None:
    """Runs attention over one key, to compile the module that the contract's cases need."""
    (dtype,), (head_size,) = contract["dtypes"], contract["limits"]["head_size"]["values"]
    cache = torch.zeros(1, 1, 1, head_size, dtype=getattr(torch, dtype), device="cuda")
    starts = torch.arange(2, dtype=torch.int32, device="cuda")
    optional = {"query_starts": starts, "window": 1, "soft_cap": 1.0}
    given = {name: value for name, value in optional.items() if name in contract["arguments"]}
    out = torch.empty_like(cache[0])
    attend(keywords, cache[0], starts[1:], starts[None, :1], cache, cache, 1.0, out, **given)


@functools.cache
def _workspace() -> Tensor:
    return torch.zeros(_WORKSPACE_BYTES, dtype=torch.uint8, device="cuda")


def _pages(seq_lens: Tensor, block_table: Tensor, page_size: int) -> list[Tensor]:
    """Converts a block table to FlashInfer's page_indptr, page_ids and last_page_lengths."""
    counts = (seq_lens + page_size - 1) // page_size
    used = torch.arange(block_table.shape[1], device=counts.device) < counts[:, None]
    starts = torch.nn.functional.pad(counts.cumsum(0), (1, 0)).int()
    return [starts, block_table[used], seq_lens - (counts - 1).clamp(min=0) * page_size]


def _wrapper(keywords: Mapping[str, Any], layout: str, lists: list[Tensor]) -> Any:
    """Makes a prefill wrapper if `lists` begins with the query starts, and otherwise a decode wrapper."""
    buffers = [torch.empty_like(each) for each in lists] if keywords.get("use_cuda_graph") else []
    graph, backend = bool(buffers), keywords.get("backend", "fa2")
    if len(lists) == 4:
        return flashinfer.BatchPrefillWithPagedKVCacheWrapper(
            _workspace(), layout, graph, *buffers, backend=backend
        )
    tensor_cores = keywords.get("use_tensor_cores", False)
    return flashinfer.BatchDecodeWithPagedKVCacheWrapper(
        _workspace(), layout, graph, tensor_cores, *buffers, backend=backend
    )


def attend(
    keywords: Mapping[str, Any],
    query: Tensor,
    seq_lens: Tensor,
    block_table: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    scale: float,
    out: Tensor,
    query_starts: Tensor | None = None,
    window: int = 0,
    soft_cap: float | None = None,
    lse: Tensor | None = None,
) -> None:
    _, page_size, kv_heads, head_size = key_cache.shape
    lists = _pages(seq_lens, block_table, page_size)
    settings: dict[str, Any] = {"sm_scale": scale, "window_left": window - 1, "logits_soft_cap": soft_cap}
    tokens = len(query)
    if query_starts is not None:
        lists, tokens = [query_starts, *lists], int(query_starts[-1])
        settings["causal"] = True
    if tokens == 0:
        raise warpsift.Declined("an engine plans no step without tokens")
    head_major = key_cache.stride(2) > key_cache.stride(1)
    caches = tuple(cache.transpose(1, 2) if head_major else cache for cache in (key_cache, value_cache))
    wrapper = _wrapper(keywords, "HND" if head_major else "NHD", lists)
    real_lse = None if lse is None else lse[:tokens]
    try:
        wrapper.plan(
            *lists, query.shape[1], kv_heads, head_size, page_size, q_data_type=query.dtype, **settings
        )
    except RuntimeError as error:
        if "Buffer overflow" in str(error):
            raise warpsift.Declined("the plan asks for more than the recommended workspace") from error
        raise
    wrapper.run(query[:tokens], caches, out=out[:tokens], lse=real_lse, return_lse=lse is not None)
    if real_lse is not None:
        real_lse.mul_(math.log(2))  # FlashInfer gives it in base 2.
