"""The Triton kernel that tells each draft step of multi-token prediction where to write its keys."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from types import SimpleNamespace

import torch
from torch import Tensor

from warpsift import Declined, Entry
from warpsift.adapters._imports import missing

_MODULE = "megatron.core.inference.text_generation_controllers.mtp_utils_triton"
_DUMMY_BLOCK = -1
_TOKEN_MAPS = ("block_idx", "local_position_within_kv_block", "request_idx", "position_in_request", "pos_ids")


def _draft_step(
    seq_lens: Tensor, block_table: Tensor, block_size: int, slots: Tensor, positions: Tensor
) -> None:
    """Requests of length 0 are padding, which the kernel sends to the dummy block."""
    padded, active = len(seq_lens), int((seq_lens > 0).sum())
    if (seq_lens[:active] == 0).any():
        raise Declined("the engine puts its padding after the requests")
    view = SimpleNamespace(
        **{f"token_to_{name}": torch.empty_like(slots) for name in _TOKEN_MAPS},
        mha_query_lengths=torch.empty_like(seq_lens),
        mha_kv_seq_lengths=torch.empty_like(seq_lens),
        mha_cu_query_seq_lengths=seq_lens.new_empty(padded + 1),
        mha_cu_kv_seq_lengths=seq_lens.new_empty(padded + 1),
        mha_block_table=block_table.new_empty(block_table.shape),
    )
    view.token_to_position_in_request = positions
    staged = seq_lens.new_empty(2, padded)
    importlib.import_module(_MODULE).mtp_draft_step_metadata(
        view, seq_lens - 1, block_table, *staged, active, padded, block_size, _DUMMY_BLOCK
    )
    blocks = view.token_to_block_idx
    slots.copy_(
        torch.where(
            blocks == _DUMMY_BLOCK, -1, blocks * block_size + view.token_to_local_position_within_kv_block
        )
    )


def entries() -> Iterator[Entry]:
    unavailable = missing(_MODULE)
    if not unavailable and not hasattr(importlib.import_module(_MODULE), "mtp_draft_step_metadata"):
        return
    yield Entry(
        "kv.slots",
        _draft_step,
        name="mtp.draft_step",
        unavailable=unavailable,
        cases=200,
        index_dtypes=["int32"],
        layouts=["row_stride", "offset", "unaligned", "strided_output", "far"],
        limits={"tokens": {"min": 0}, "block_size": {"values": [16, 256]}},
        recompiles_on=["width"],
        repeatable=True,
        batch_invariant=True,
        left_out={
            "int64": "the context's lengths and block tables are int32",
            "block_size": "each block size is another compilation",
            "capturable": "the adapter counts the active requests on the host",
        },
    )
