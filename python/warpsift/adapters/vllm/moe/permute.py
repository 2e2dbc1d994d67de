"""The compiled `moe_permute` of the CUTLASS experts, and `ep_scatter` of the DeepGEMM experts."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

import warpsift
from warpsift import Entry
from warpsift.adapters._contracts import ATOMIC_ORDER, FLOATS, INDICES
from warpsift.adapters._imports import missing
from warpsift.adapters.vllm.moe.common import NO_EMPTY_BATCH, PACKAGE, function, missing_op, triton_kernel

_COMPILED = "moe_permute_unpermute"
_DEEP_GEMM = "deep_gemm_utils"
# One kernel holds the expert map in the 48 KiB of shared memory that a launch gets without asking.
_MOST_EXPERTS = 12288


@functools.lru_cache(maxsize=256)
def _scratch(experts: int, local_experts: int, device: torch.device) -> Any:
    """The buffers that the engine keeps from call to call. They grow, and hold what the last call left."""
    try:
        new_scratch = function(_COMPILED, "get_moe_permute_scratch")
    except AttributeError:
        return None
    return new_scratch(num_experts=experts, num_local_experts=local_experts, device=device)


def _permute(
    hidden: Tensor,
    expert_ids: Tensor,
    experts: int,
    local_experts: int,
    permuted_hidden: Tensor,
    expert_map: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    if experts > _MOST_EXPERTS:
        raise warpsift.Declined(f"a map of more than {_MOST_EXPERTS} experts does not fit in shared memory")
    scratch = _scratch(experts, local_experts, hidden.device)
    _, _, offsets, positions, sources = function(_COMPILED, "moe_permute")(
        hidden, None, expert_ids, experts, local_experts, expert_map, permuted_hidden, scratch
    )
    return offsets, positions.view(expert_ids.shape), sources


def _scatter(
    hidden: Tensor,
    expert_ids: Tensor,
    local_experts: int,
    alignment: int,
    permuted_hidden: Tensor,
    positions: Tensor,
    expert_map: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Does what `deepgemm_moe_permute` does, which asks DeepGEMM itself for the alignment."""
    tokens, width = hidden.shape
    capacity = len(permuted_hidden)
    group = 32 if width % 128 else 128
    # Each token's scales hold its index, so the permuted scales tell where each row came from.
    scales = torch.arange(tokens, device=hidden.device).float()[:, None].repeat(1, width // group)
    permuted_scales = scales.new_full((capacity, width // group), -1)
    row_experts = positions.new_full((capacity + -capacity % alignment,), -1)
    counts = function("utils", "count_expert_num_tokens")(expert_ids.contiguous(), local_experts, expert_map)
    function(_DEEP_GEMM, "ep_scatter")(
        recv_x=hidden,
        recv_x_scale=scales,
        recv_topk=expert_ids,
        num_recv_tokens_per_expert=counts,
        expert_map=expert_map,
        expert_start_loc=torch.empty_like(counts),
        output_tensor=permuted_hidden,
        output_tensor_scale=permuted_scales,
        m_indices=row_experts,
        output_index=positions,
        align_m=alignment,
        block_size=group,
    )
    return counts, permuted_scales.amin(1).int(), row_experts[:capacity]


def compiled_entries() -> Iterator[Entry]:
    dense = "the kernel takes no strides, and copies rows as aligned 16-byte vectors"
    yield Entry(
        "dispatcher.permute",
        _permute,
        name="cuda.moe_permute",
        unavailable=missing_op("moe_permute", _COMPILED),
        returns=["offsets", "positions", "sources"],
        dtypes=FLOATS,
        index_dtypes=INDICES,
        limits={"hidden": {"multiple_of": 8}},
        repeatable=True,
        bucket_order="token",
        sentinel_ids="allowed",
        repeated_experts="allowed",
        filler="past_end",
        source_unit="pair",
        capturable=True,
        left_out={
            **NO_EMPTY_BATCH,
            **dict.fromkeys(("row_stride", "offset"), dense),
            "hidden": "the wrapper refuses rows that are not a multiple of 16 bytes",
            "a1q_scale": "torch gathers the scales afterwards, by the sources that are checked here",
        },
    )


def triton_entries() -> Iterator[Entry]:
    yield Entry(
        "dispatcher.permute",
        _scatter,
        name="moe.ep_scatter",
        unavailable=missing(f"{PACKAGE}.{_DEEP_GEMM}"),
        returns=["counts", "sources", "row_experts"],
        dtypes=FLOATS,
        index_dtypes=INDICES,
        layouts=["row_stride", "offset"],
        sentinel_ids="allowed",
        repeated_experts="allowed",
        filler="none",
        **triton_kernel(
            "top_k",
            "hidden",
            "local_experts",
            "alignment",
            limits={"hidden": {"multiple_of": 32}},
            left_out={
                **NO_EMPTY_BATCH,
                **ATOMIC_ORDER,
                "hidden": "a scale covers 32 or 128 elements",
                "filler": "the position of a pair that is not routed is never written",
                "pack_ue8m0": "dispatcher.permute has no packed scales",
                "use_psum_layout": "dispatcher.permute has no output for the end of each bucket's pairs",
            },
        ),
    )
