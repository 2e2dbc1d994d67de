"""The Triton kernels that turn block tables into positions, slots and lists of pages."""

from __future__ import annotations

from collections.abc import Iterator
from types import SimpleNamespace

import torch
from torch import Tensor

from warpsift import Entry
from warpsift.adapters import Installation
from warpsift.adapters._contracts import INDICES
from warpsift.adapters._imports import missing, missing_cuda
from warpsift.adapters.vllm.common import PURE, ROW_LAYOUTS

# With the largest block size of kv.slots, this many blocks have 2^31 slots.
_BLOCKS_IN_INT32 = 2**21


def _one_group(block_table: Tensor, block_size: int, slots: Tensor) -> SimpleNamespace:
    """Returns the fields of `BlockTables` for one group of layers. Its constructor would allocate a table."""

    def one(value: int, dtype: torch.dtype) -> Tensor:
        return block_table.new_full((1,), value, dtype=dtype)

    return SimpleNamespace(
        num_kv_cache_groups=1,
        max_num_batched_tokens=len(slots),
        block_table_ptrs=one(block_table.data_ptr(), torch.int64),
        block_table_strides=one(block_table.stride(0), torch.int64),
        block_sizes_tensor=one(block_size, torch.int32),
        slot_mapping_enabled=one(True, torch.bool),
        dcp_sharded=one(True, torch.bool),
        slot_mappings=slots[None],
        cp_size=1,
        cp_rank=0,
        cp_interleave=1,
    )


def _slot_mapping(
    query_starts: Tensor,
    seq_lens: Tensor,
    request_ids: Tensor,
    block_table: Tensor,
    block_size: int,
    slots: Tensor,
    positions: Tensor,
) -> None:
    """The runner keeps each request's count of computed tokens at its row of the table."""
    from vllm.v1.worker.gpu.block_table import BlockTables
    from vllm.v1.worker.gpu.input_batch import prepare_pos_seq_lens

    computed = seq_lens.new_zeros(len(block_table))
    computed[request_ids] = seq_lens - query_starts.diff()
    prepare_pos_seq_lens(request_ids, query_starts, computed, positions, torch.empty_like(seq_lens))
    tables = _one_group(block_table, block_size, slots)
    # The engine's positions are int64.
    BlockTables.compute_slot_mappings(tables, request_ids, query_starts, positions.long(), len(slots))


def _page_ids(seq_lens: Tensor, block_table: Tensor, block_size: int, page_ids: Tensor) -> None:
    """The backend sums the pages on the host, inside a builder that needs a whole engine."""
    from vllm.v1.attention.backends.flashinfer import _copy_page_indices_kernel

    pages = (seq_lens + block_size - 1) // block_size
    starts = torch.nn.functional.pad(pages.cumsum(0, dtype=torch.int32), (1, 0))
    launch = _copy_page_indices_kernel[(len(seq_lens),)]
    launch(page_ids, block_table, block_table.stride(0), starts, BLOCK_SIZE=1024)


def _slot_mapping_entries() -> Iterator[Entry]:
    """The kernel's slots wrap at 2^31. Such cases get their own entry point, so that the other stays
    clean."""
    name = "slots.mapping"
    left_out = {
        "int64": "the kernel reads the table as int32",
        "unaligned": "the kernel tells Triton that the table starts at a multiple of 16 bytes",
        "strided_output": "its outputs have one dimension",
        "cp_size": "kv.slots cannot describe a cache that is spread over several ranks",
    }
    for suffix, blocks, others in (
        ("", {"max": _BLOCKS_IN_INT32}, f"{name}_huge tests more blocks"),
        ("_huge", {"min": _BLOCKS_IN_INT32 + 1}, f"{name} tests fewer blocks"),
    ):
        yield Entry(
            "kv.slots",
            _slot_mapping,
            name=name + suffix,
            unavailable=missing("vllm.v1.worker.gpu.block_table", "vllm.v1.worker.gpu.input_batch"),
            left_out={**left_out, "blocks": others},
            index_dtypes=["int32"],
            layouts=["row_stride", "offset", "far"],
            limits={"tokens": {"min": 0}, "blocks": blocks},
            **PURE,
        )


def entries(library: Installation) -> Iterator[Entry]:
    if library.wants("slots.mapping"):
        yield from _slot_mapping_entries()
    if library.wants("slots.flashinfer_pages"):
        yield Entry(
            "kv.slots",
            _page_ids,
            name="slots.flashinfer_pages",
            unavailable=missing_cuda("vllm.v1.attention.backends.flashinfer"),
            left_out={
                "strided_output": "its output has one dimension",
                "batch_invariant": "a request's pages follow those of the one before",
            },
            index_dtypes=INDICES,
            layouts=ROW_LAYOUTS,
            limits={"tokens": {"min": 0}},
            capturable=True,
            repeatable=True,
        )
