"""The kernels that move slots, and copy or zero pages, within a KV pool."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from warpsift import Entry
from warpsift.adapters import Installation
from warpsift.adapters._contracts import FLOATS, INDICES
from warpsift.adapters._imports import has_module, missing

_POOL = "sglang.srt.mem_cache.memory_pool"
_MOVE, _COPY, _ZERO = (
    f"sglang.kernels.ops.kvcache.{module}" for module in ("cache_move", "copy_pages", "zero_pages")
)


def _move_slots(cache: Tensor, source_slots: Tensor, destination_slots: Tensor) -> None:
    """Runs the pool's own choice of tiles and chunks, on a pool whose only buffer is `cache`."""
    slot_bytes = cache.shape[2] * cache.shape[3] * cache.element_size()
    pool = SimpleNamespace(
        layer_num=1,
        device=cache.device,
        data_ptrs=torch.tensor([cache.data_ptr()], dtype=torch.uint64, device=cache.device),
        data_strides=torch.tensor([slot_bytes], device=cache.device),
        use_native_move_kv_cache=False,
        _slot_move_pointer_buffers=lambda: [cache],
        _move_native_fp4_scales=lambda *slots: None,
    )
    methods = importlib.import_module(_POOL).MHATokenToKVPool
    methods._init_kv_copy_and_warmup(pool)
    methods._move_kv_cache_impl(pool, destination_slots, source_slots)


def _as_bytes(cache: Tensor) -> tuple[Tensor, int, int]:
    """Returns the cache as the unified pool holds it: a byte buffer, its page count and its page size."""
    raw = cache.view(-1).view(torch.uint8)
    return raw, len(cache), len(raw) // len(cache)


def _copy_pages(cache: Tensor, source_blocks: Tensor, destination_blocks: Tensor) -> None:
    raw, *sizes = _as_bytes(cache)
    importlib.import_module(_COPY).copy_pages(raw, destination_blocks, source_blocks, *sizes)


def _zero_pages(cache: Tensor, zeroed_blocks: Tensor) -> None:
    raw, *sizes = _as_bytes(cache)
    importlib.import_module(_ZERO).zero_pages(raw, zeroed_blocks, *sizes)


def _entry(
    name: str, function: Callable[..., None], module: str, left_out: dict[str, str], **contract: Any
) -> Entry:
    steps = ("destination_blocks", "destination_slots", "zeroed_blocks", "gathered", "seq_lens")
    return Entry(
        "kv.copy",
        function,
        name=f"copy.{name}",
        unavailable=missing(module),
        dtypes=FLOATS,
        index_dtypes=INDICES,
        layouts=["offset", "unaligned", "far"],
        contiguous=["cache"],
        repeatable=True,
        left_out={
            **dict.fromkeys(steps, "the kernel has no such argument"),
            **dict.fromkeys(
                ("row_stride", "inner_strides", "hnd", "contiguous"), "the pool must be contiguous"
            ),
            "batch_invariant": "the call has no batch of tokens",
            **left_out,
        },
        **{"limits": {"moves": {"min": 0}}, **contract},
    )


def entries(library: Installation) -> Iterator[Entry]:
    """The mover of accepted drafts, and the unified pool's compaction and clearing."""
    if library.wants("copy.slots") and has_module(_MOVE):
        yield _entry("slots", _move_slots, _POOL, {"capturable": "the pool reads its strides on the host"})
    if library.wants("copy.pages") and has_module(_COPY):
        yield _entry("pages", _copy_pages, _COPY, {}, capturable=True)
    if library.wants("copy.zero_pages") and has_module(_ZERO):
        yield _entry(
            "zero_pages",
            _zero_pages,
            _ZERO,
            {"head_size": "the wrapper asserts that a page has whole words of 8 bytes"},
            limits={"moves": {"min": 0}, "head_size": {"multiple_of": 4}},
            capturable=True,
        )
