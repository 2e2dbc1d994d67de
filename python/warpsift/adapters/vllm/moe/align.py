"""The compiled `moe_align_block_size`, with each of its two uses of an expert map."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import torch
from torch import Tensor

import warpsift
from warpsift import Entry
from warpsift.adapters._contracts import ATOMIC_ORDER, INDICES
from warpsift.adapters.vllm.moe.common import NO_EMPTY_BATCH, function, missing_op

_NAME = "moe_align_block_size"
# The op checks that the experts, rounded up to whole warps, are fewer than its 1,024 threads.
_MOST_EXPERTS = 992


def _resized(values: Tensor, length: int, filler: int) -> Tensor:
    return torch.nn.functional.pad(values, (0, length - len(values)), value=filler)


def _align(
    drops_foreign: bool,
    expert_ids: Tensor,
    experts: int,
    local_experts: int,
    block_size: int,
    expert_map: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    if experts > _MOST_EXPERTS:
        raise warpsift.Declined(f"the op refuses more than {_MOST_EXPERTS} experts")
    pairs, blocks, used_rows = function(_NAME, _NAME)(
        expert_ids, block_size, experts, expert_map, ignore_invalid_experts=drops_foreign
    )
    # vLLM leaves room for a bucket of every expert, unless there are fewer pairs than experts.
    capacity = expert_ids.numel() + (block_size - 1) * (local_experts if drops_foreign else experts)
    pairs = _resized(pairs, capacity, expert_ids.numel())
    return pairs, _resized(blocks, -(-capacity // block_size), -1), used_rows


def entries() -> Iterator[Entry]:
    """The Triton experts label the blocks of other ranks' experts; Marlin's drop their pairs."""
    for drops_foreign in (False, True):
        left_out = {
            **NO_EMPTY_BATCH,
            **ATOMIC_ORDER,
            "row_stride": "the op refuses ids that are not contiguous",
            "local_experts": f"the op refuses more than {_MOST_EXPERTS} experts",
            "return_scatter_idx": "dispatcher.align has no output for it",
        }
        if not drops_foreign:
            left_out["unused_blocks"] = "their -1 is looked up in the expert map, and nothing reads them"
        yield Entry(
            "dispatcher.align",
            functools.partial(_align, drops_foreign),
            name=f"cuda.{_NAME}_local" if drops_foreign else f"cuda.{_NAME}",
            unavailable=missing_op(_NAME, _NAME),
            index_dtypes=INDICES,
            layouts=["offset"],
            limits={"local_experts": {"max": _MOST_EXPERTS}},
            foreign_experts="dropped" if drops_foreign else "labelled",
            sentinel_ids="allowed",
            repeated_experts="allowed",
            unused_rows="filled",
            unused_blocks="filled" if drops_foreign else "unspecified",
            capturable=True,
            left_out=left_out,
        )
