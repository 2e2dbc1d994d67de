"""`moe_align_block_size` and its kernels. They see local expert ids, and give the id -1 the first bucket."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import torch
from torch import Tensor

import warpsift
from warpsift import Entry
from warpsift.adapters._contracts import ATOMIC_ORDER, INDICES
from warpsift.adapters._imports import NEEDS_GPU, missing
from warpsift.adapters.sglang.jit import missing_kernel
from warpsift.adapters.sglang.moe.common import PACKAGE, function, triton_kernel

_JIT = f"{PACKAGE}.moe_align"
_SMALL = f"{PACKAGE}.moe_align_small_numel"
_RUNNER = "sglang.srt.layers.moe.moe_runner.triton_utils.moe_align_block_size"
_DENSE = {"row_stride": "the kernel reads the ids as one flat list"}


def _small_numel(
    expert_ids: Tensor,
    experts: int,
    block_size: int,
    sorted_pairs: Tensor,
    block_experts: Tensor,
    used_rows: Tensor,
) -> None:
    # The kernel's tiles grow with the list of blocks. The engine's list has at most a block for each pair.
    blocks = block_experts[: expert_ids.numel()]
    function(_SMALL, "moe_align_small_numel")(
        expert_ids, experts + 1, block_size, sorted_pairs, blocks, used_rows
    )


def _jit(
    expert_ids: Tensor,
    experts: int,
    block_size: int,
    sorted_pairs: Tensor,
    block_experts: Tensor,
    workspace: Tensor,
) -> Tensor:
    totals = sorted_pairs.new_empty(2)
    function(_JIT, "moe_align_block_size")(
        expert_ids,
        experts + 1,
        block_size,
        sorted_pairs,
        block_experts,
        totals,
        workspace.view(torch.int32),
        True,
        write_inactive_prefix_count=True,
        pad_expert_ids=True,
    )
    # The second total is the number of leading blocks that Marlin skips without reading their labels.
    block_experts.masked_fill_(torch.arange(len(block_experts), device=totals.device) < totals[1], -1)
    return totals[:1]


def _jit_workspace(experts: int) -> int:
    return 4 * (experts + 2)


def _runner(
    drops_sentinels: bool, expert_ids: Tensor, experts: int, block_size: int
) -> tuple[Tensor, Tensor, Tensor]:
    pairs, blocks, used_rows = function(_RUNNER, "moe_align_block_size")(
        expert_ids, block_size, experts, ignore_invalid_expert=drops_sentinels
    )
    # SGLang rounds its list up to whole vectors, and always leaves room for the bucket of -1.
    capacity = expert_ids.numel() + (block_size - 1) * (experts if drops_sentinels else experts + 1)
    return pairs[:capacity], blocks[: -(-capacity // block_size)], used_rows


def _missing_runner() -> str | None:
    if warpsift.device() == "cpu":
        return f"{NEEDS_GPU}, since the package sglang-kernel holds only machine code"
    if reason := missing("sgl_kernel"):
        return f"it needs the separate package sglang-kernel: {reason}"
    return missing_kernel(_RUNNER)


def entries() -> Iterator[Entry]:
    aligner = functools.partial(
        Entry,
        "dispatcher.align",
        index_dtypes=INDICES,
        layouts=["offset"],
        sentinel_ids="allowed",
        sentinel_bucket="first",
        repeated_experts="allowed",
    )
    unwritten = dict.fromkeys(("unused_rows", "unused_blocks"), "nothing is written past the used rows")
    yield aligner(
        _small_numel,
        name="moe.align.small_numel",
        unavailable=missing(_SMALL),
        repeatable=True,
        bucket_order="token",
        **triton_kernel(
            layouts=["offset"],
            limits={"tokens": {"min": 0, "max": 8}, "top_k": {"max": 8}},
            left_out={
                **_DENSE,
                **unwritten,
                **dict.fromkeys(("tokens", "top_k"), "the engine calls it for at most 64 pairs"),
            },
        ),
    )
    yield aligner(
        _jit,
        name="moe.align.jit",
        unavailable=missing_kernel(_JIT),
        workspace_bytes=_jit_workspace,
        limits={"tokens": {"min": 0}},
        unused_rows="filled",
        unused_blocks="filled",
        capturable=True,
        left_out={**_DENSE, **ATOMIC_ORDER},
    )
    for name, drops_sentinels in (("moe.align.block_size", False), ("moe.align.block_size_local", True)):
        yield aligner(
            functools.partial(_runner, drops_sentinels),
            name=name,
            unavailable=_missing_runner(),
            limits={"tokens": {"min": 0}, "local_experts": {"max": 1023}},
            sentinel_bucket="none" if drops_sentinels else "first",
            capturable=True,
            left_out={
                **_DENSE,
                **ATOMIC_ORDER,
                **dict.fromkeys(unwritten, "one of its kernels writes nothing past the used rows"),
                "local_experts": "only the JIT kernel documents more buckets than a block has threads",
            },
        )
