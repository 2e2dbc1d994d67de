"""The kernels of the Triton attention backend, for decode and for extending a cached prefix."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from warpsift import Declined, Entry
from warpsift.adapters import Installation
from warpsift.adapters._contracts import INDICES
from warpsift.adapters._imports import has_module, missing, source_has

_DECODE = "sglang.kernels.ops.attention.decode_attention"
_EXTEND = "sglang.kernels.ops.attention.extend_attention"

_MOST_SPLITS = 8
"""The default of --triton-attention-num-kv-splits."""


def _token_lists(table: Tensor, block_size: int, first: Tensor, end: Tensor) -> tuple[Tensor, Tensor]:
    """Returns where each request's list begins, and the slots of its positions from `first` up to `end`."""
    positions = torch.arange(table.shape[1] * block_size, device=table.device)
    slots = table.long()[:, positions // block_size] * block_size + positions % block_size
    listed = (positions >= first[:, None]) & (positions < end[:, None])
    return torch.nn.functional.pad(listed.sum(1).cumsum(0), (1, 0)).int(), slots[listed]


def _pools(*caches: Tensor) -> list[Tensor]:
    return [cache.view(-1, *cache.shape[2:]) for cache in caches]


def _run_decode(
    query: Tensor,
    seq_lens: Tensor,
    table: Tensor,
    caches: tuple[Tensor, Tensor],
    scale: float,
    out: Tensor,
    window: int | None,
    **options: Any,
) -> None:
    """The backend lists only a window's tokens. Any number of splits is valid, so it varies by request."""
    block_size = caches[0].shape[1]
    first = (seq_lens - window).clamp(min=0) if window else torch.zeros_like(seq_lens)
    lists = _token_lists(table, block_size, first, seq_lens)
    partial = query.new_empty(*query.shape[:2], _MOST_SPLITS, query.shape[2], dtype=torch.float32)
    splits = (seq_lens % _MOST_SPLITS + 1).int()
    scratch = (partial, partial.new_empty(partial.shape[:3]), splits, _MOST_SPLITS)
    importlib.import_module(_DECODE).decode_attention_fwd(
        query, *_pools(*caches), out, *lists, *scratch, scale, 1.0, 1.0, page_size=block_size, **options
    )


def _decode(
    query: Tensor,
    seq_lens: Tensor,
    block_table: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    scale: float,
    out: Tensor,
    window: int | None = None,
    sinks: Tensor | None = None,
) -> None:
    _run_decode(query, seq_lens, block_table, (key_cache, value_cache), scale, out, window, sinks=sinks)


def _decode_capped(
    query: Tensor,
    seq_lens: Tensor,
    block_table: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    scale: float,
    out: Tensor,
    lse: Tensor,
    soft_cap: float | None = None,
) -> None:
    caches = (key_cache, value_cache)
    _run_decode(
        query, seq_lens, block_table, caches, scale, out, None, logit_cap=soft_cap or 0.0, lse_out=lse
    )


def _two_stages(
    query: Tensor,
    starts: Tensor,
    seq_lens: Tensor,
    table: Tensor,
    pools: list[Tensor],
    out: Tensor,
    **options: Any,
) -> None:
    """The kernel reads the prefix from the pool, and the new keys and values from dense tensors."""
    prefix_lens = seq_lens - starts.diff()
    block_size = options["page_size"]
    prefixes = _token_lists(table, block_size, torch.zeros_like(seq_lens), prefix_lens)
    new_slots = _token_lists(table, block_size, prefix_lens, seq_lens)[1]
    new = [pool[new_slots] for pool in pools]
    longest = int(starts.diff().max())
    importlib.import_module(_EXTEND).extend_attention_fwd(
        query, *new, out, *pools, starts, *prefixes, None, True, None, longest, 1.0, 1.0, **options
    )


def _one_stage(
    query: Tensor,
    starts: Tensor,
    seq_lens: Tensor,
    table: Tensor,
    pools: list[Tensor],
    out: Tensor,
    **options: Any,
) -> None:
    counts = starts.diff()
    lists = _token_lists(table, options["page_size"], torch.zeros_like(seq_lens), seq_lens)
    importlib.import_module(_EXTEND).extend_attention_fwd_unified(
        query, out, *pools, 1.0, 1.0, starts, *lists, seq_lens - counts, int(counts.max()), **options
    )


def _with_sinks(launch: Callable[..., None]) -> Callable[..., None]:
    def extend(
        query: Tensor,
        query_starts: Tensor,
        seq_lens: Tensor,
        block_table: Tensor,
        key_cache: Tensor,
        value_cache: Tensor,
        scale: float,
        out: Tensor,
        sinks: Tensor | None = None,
    ) -> None:
        batch = (query, query_starts, seq_lens, block_table, _pools(key_cache, value_cache), out)
        launch(*batch, sm_scale=scale, page_size=key_cache.shape[1], sinks=sinks)

    return extend


def _with_window(launch: Callable[..., None]) -> Callable[..., None]:
    def extend(
        query: Tensor,
        query_starts: Tensor,
        seq_lens: Tensor,
        block_table: Tensor,
        key_cache: Tensor,
        value_cache: Tensor,
        scale: float,
        window: int,
        out: Tensor,
        soft_cap: float | None = None,
    ) -> None:
        if window == 1:
            raise Declined("SGLang's window counts the earlier keys, and 0 switches it off")
        batch = (query, query_starts, seq_lens, block_table, _pools(key_cache, value_cache), out)
        options = {"sliding_window_size": window - 1, "logit_cap": soft_cap or 0.0}
        launch(*batch, sm_scale=scale, page_size=key_cache.shape[1], **options)

    return extend


def _entry(name: str, function: Callable[..., None], module: str, cases: int, **left_out: str) -> Entry:
    sizes = {"head_size": [64, 80, 128], "group": [1, 4, 7, 20], "block_size": [1, 16]}
    pool = "the kernel sees a pool as evenly spaced slots"
    return Entry(
        "kv.attend",
        function,
        name=f"attend.{name}",
        unavailable=missing(module),
        cases=cases,
        dtypes=["float16", "bfloat16"],
        index_dtypes=INDICES,
        layouts=["row_stride", "inner_strides", "offset", "unaligned", "strided_output", "far"],
        contiguous=["key_cache", "value_cache", *(["lse"] if function is _decode_capped else [])],
        limits={size: {"values": values} for size, values in sizes.items()},
        working_dtype="input",
        table_padding="sentinel",
        repeatable=True,
        batch_invariant=True,
        left_out={
            **dict.fromkeys(sizes, "each value costs a compilation"),
            **dict.fromkeys(
                ("window", "soft_cap", "sinks", "lse"), "the other entry point of this kernel tests it"
            ),
            **dict.fromkeys(("hnd", "contiguous"), pool),
            "float32": "a third dtype would cost half as many compilations again",
            "working_dtype": "the kernel rounds products or weights to the cache's dtype",
            "capturable": "the adapter sizes the token lists on the host",
            **left_out,
        },
    )


def entries(library: Installation) -> Iterator[Entry]:
    """Each kernel has a second entry point, with few cases, for arguments that recompile for each value."""
    if library.wants("attend.decode") and has_module(_DECODE):
        one_token = "a request decodes one token"
        yield _entry("decode", _decode, _DECODE, 300, query_starts=one_token)
        if source_has(_DECODE, "lse_out"):
            yield _entry("decode_capped", _decode_capped, _DECODE, 60, query_starts=one_token)
    for name, launch in (("extend", _two_stages), ("unified", _one_stage)):
        if library.wants(f"attend.{name}") and has_module(_EXTEND):
            no_lse = "the backend asks for it only when ranks share a context"
            yield _entry(name, _with_sinks(launch), _EXTEND, 200, lse=no_lse)
            yield _entry(f"{name}_windowed", _with_window(launch), _EXTEND, 40, lse=no_lse)
