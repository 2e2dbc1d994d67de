"""The kernels that list a request's slots, allocate slots in pages, and number a batch's tokens."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from warpsift import Entry
from warpsift.adapters import Installation
from warpsift.adapters._contracts import INDICES
from warpsift.adapters._imports import has_module, missing, source_has

_KV_INDICES = "sglang.kernels.ops.attention.kv_indices"
_POSITION = "sglang.kernels.ops.attention.position"
_ALLOCATOR = "sglang.kernels.ops.memory.allocator"
_CACHE_LOCS = "sglang.kernels.ops.speculative.cache_locs"

_OUTPUTS = ("slots", "positions", "token_requests", "draft_slots")
_PAGE_LISTS = ("page_indptr", "page_ids", "last_page_lengths")
_TOKEN_TABLE = "the request table has an entry for each token"


def _running_sum(counts: Tensor) -> Tensor:
    """Returns the exclusive prefix sum of `counts`, followed by the total."""
    return torch.nn.functional.pad(counts.cumsum(0), (1, 0)).int()


def _token_lists(seq_lens: Tensor, request_ids: Tensor, block_table: Tensor, page_ids: Tensor) -> None:
    importlib.import_module(_KV_INDICES).create_flashinfer_kv_indices_triton[(len(seq_lens),)](
        block_table, request_ids, seq_lens, _running_sum(seq_lens), None, page_ids, block_table.stride(0)
    )


def _paged_lists(
    query_starts: Tensor,
    seq_lens: Tensor,
    request_ids: Tensor,
    block_table: Tensor,
    block_size: int,
    slots: Tensor,
) -> None:
    """Lists the new tokens as a sliding window is listed. Any number of programs may share a request."""
    counts = query_starts.diff()
    importlib.import_module(_KV_INDICES).create_flashinfer_kv_indices_triton[(len(seq_lens), 3)](
        block_table,
        request_ids,
        counts,
        query_starts,
        seq_lens - counts,
        slots,
        block_table.stride(0),
        ENTRY_PAGE_SIZE=block_size,
        TOKEN_BLOCK_PARALLEL=True,
    )


def _positions(query_starts: Tensor, seq_lens: Tensor) -> Tensor:
    counts = query_starts.diff()
    compute = importlib.import_module(_POSITION).compute_position_triton
    return compute(seq_lens - counts, counts, int(query_starts[-1]))[0]


def _allocator_state(before: Tensor, after: Tensor, table: Tensor, block_size: int) -> tuple[Tensor, Tensor]:
    """Returns each request's last slot so far, and a free list that would give it the table's new pages."""
    last = (before.long() - 1).clamp(min=0)
    slot = table.gather(1, (last // block_size)[:, None])[:, 0].long() * block_size + last % block_size
    firsts = torch.arange(table.shape[1], device=table.device) * block_size
    is_new = (firsts >= before[:, None]) & (firsts < after[:, None])
    return torch.where(before > 0, slot, -1), table[is_new].long()


def _allocate_extend(
    query_starts: Tensor, seq_lens: Tensor, block_table: Tensor, block_size: int, slots: Tensor
) -> None:
    before = seq_lens - query_starts.diff()
    state = _allocator_state(before, seq_lens, block_table, block_size)
    kernel = importlib.import_module(_ALLOCATOR).alloc_extend_kernel
    kernel[(len(seq_lens),)](before, seq_lens, *state, slots, block_size)


def _allocate_decode(seq_lens: Tensor, block_table: Tensor, block_size: int, slots: Tensor) -> None:
    state = _allocator_state(seq_lens - 1, seq_lens, block_table, block_size)
    kernel = importlib.import_module(_ALLOCATOR).alloc_decode_kernel
    kernel[(len(seq_lens),)](seq_lens, *state, slots, block_size)


def _with_room(block_table: Tensor) -> Tensor:
    """Adds the columns that SGLang's table has for drafts past the longest context, filled with -1."""
    return torch.nn.functional.pad(block_table, (0, 16), value=-1)


def _draft_slots(seq_lens: Tensor, request_ids: Tensor, block_table: Tensor, draft_slots: Tensor) -> None:
    importlib.import_module(_CACHE_LOCS).assign_draft_cache_locs_contiguous_func(
        request_ids, _with_room(block_table), seq_lens, draft_slots, 1, draft_slots.shape[1]
    )


def _verify_slots(seq_lens: Tensor, request_ids: Tensor, block_table: Tensor, draft_slots: Tensor) -> None:
    table = _with_room(block_table)
    importlib.import_module(_CACHE_LOCS).assign_extend_cache_locs_uniform[(len(seq_lens),)](
        request_ids, table, seq_lens, draft_slots, table.shape[1], draft_slots.shape[1]
    )


def _entry(
    name: str, function: Callable[..., Any], module: str, left_out: dict[str, str], **contract: Any
) -> Entry:
    absent = (*_OUTPUTS, *_PAGE_LISTS, "query_starts", "request_ids")
    return Entry(
        "kv.slots",
        function,
        name=f"slots.{name}",
        unavailable=missing(module),
        index_dtypes=INDICES,
        repeatable=True,
        batch_invariant=True,
        left_out={
            **dict.fromkeys(absent, "the kernel has no such argument"),
            "padding": "SGLang sends padding to the reserved slot, and never uses -1",
            "strided_output": "the kernel takes no stride for its output",
            **left_out,
        },
        **{"layouts": ["row_stride", "offset", "unaligned", "far"], **contract},
    )


def _list_entries() -> Iterator[Entry]:
    yield _entry(
        "kv_indices",
        _token_lists,
        _KV_INDICES,
        {"block_size": _TOKEN_TABLE},
        limits={"block_size": {"values": [1]}},
        capturable=True,
    )
    if source_has(_KV_INDICES, "TOKEN_BLOCK_PARALLEL") and source_has(_KV_INDICES, "ENTRY_PAGE_SIZE"):
        yield _entry(
            "kv_indices_paged",
            _paged_lists,
            _KV_INDICES,
            {},
            recompiles_on=["block_size"],
            padding="never",
            capturable=True,
        )


def _allocator_entries() -> Iterator[Entry]:
    reasons = {"capturable": "the host needs the number of new pages"}
    yield _entry(
        "alloc_extend",
        _allocate_extend,
        _ALLOCATOR,
        {**reasons, "block_size": "the kernel compiles only for pages whose size is a power of two"},
        limits={"block_size": {"values": [1, 2, 16, 64, 256]}},
        padding="never",
    )
    yield _entry(
        "alloc_decode",
        _allocate_decode,
        _ALLOCATOR,
        {**reasons, "empty_segments": "the scheduler allocates before it pads a batch"},
        recompiles_on=["block_size"],
        empty_segments="never",
    )


def _draft_entries() -> Iterator[Entry]:
    dense = dict.fromkeys(("row_stride", "far"), "the kernel assumes that the table's stride is its width")
    for name, function in (("draft", _draft_slots), ("verify", _verify_slots)):
        yield _entry(
            name,
            function,
            _CACHE_LOCS,
            {**dense, "block_size": _TOKEN_TABLE},
            layouts=["offset", "unaligned"],
            limits={"block_size": {"values": [1]}},
            recompiles_on=["width", "drafts"],
            capturable=True,
        )


def entries(library: Installation) -> Iterator[Entry]:
    """The builders of token lists and of positions, the paged allocator, and the slots of drafts."""
    if library.wants("slots.kv_indices") and has_module(_KV_INDICES):
        yield from _list_entries()
    if library.wants("slots.positions") and has_module(_POSITION):
        reasons = {"capturable": "the host needs the number of tokens"}
        yield _entry("positions", _positions, _POSITION, reasons, returns=["positions"])
    if library.wants("slots.alloc_") and has_module(_ALLOCATOR):
        yield from _allocator_entries()
    if (library.wants("slots.draft") or library.wants("slots.verify")) and has_module(_CACHE_LOCS):
        yield from _draft_entries()
