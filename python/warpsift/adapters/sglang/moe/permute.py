"""The permutes of `ep_moe_kernels`, each with the steps by which its runner prepares it."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import torch
from torch import Tensor

from warpsift import Entry
from warpsift.adapters._contracts import ATOMIC_ORDER, FLOATS, INDICES
from warpsift.adapters._imports import accepts, missing
from warpsift.adapters.sglang.jit import missing_kernel
from warpsift.adapters.sglang.moe.common import EP_KERNELS, PACKAGE, function, triton_kernel

_PAD_COUNTS = f"{PACKAGE}.triton_pad_expert_counts"
_DENSE = {"row_stride": "the kernel takes no strides"}
# The masked layout gives each expert a multiple of this many rows.
_SLAB_ROWS = 256


def _scatter(
    hidden: Tensor,
    expert_ids: Tensor,
    first_expert: int,
    local_experts: int,
    alignment: int,
    permuted_hidden: Tensor,
    positions: Tensor,
) -> dict[str, Tensor]:
    """Permutes into DeepGEMM's compact layout. The last bucket takes the rows that the others leave."""
    tokens, width = hidden.shape
    capacity = len(permuted_hidden)
    rows = capacity + -capacity % alignment
    counts, _ = function(EP_KERNELS, "fused_moe_dispatch_index")(
        expert_ids.contiguous(), local_experts, 1, expert_start=first_expert
    )
    # Each token's scales hold its index, so the permuted scales tell where each row came from.
    scales = torch.arange(tokens, device=hidden.device).float()[:, None].repeat(1, width // 128)
    permuted_scales = scales.new_full((capacity, width // 128), -1)
    row_experts = counts.new_empty(rows)
    function(EP_KERNELS, "ep_scatter")(
        hidden,
        scales,
        expert_ids,
        function(_PAD_COUNTS, "pad_expert_counts")(counts, alignment, rows),
        counts,
        torch.empty_like(counts),
        permuted_hidden,
        permuted_scales,
        row_experts,
        positions,
        expert_alignment=alignment,
        expert_start=first_expert,
    )
    return {"counts": counts, "row_experts": row_experts[:capacity], "sources": permuted_scales.amin(1).int()}


def _masked(
    hidden: Tensor, expert_ids: Tensor, first_expert: int, local_experts: int
) -> tuple[Tensor, Tensor, Tensor]:
    """DeepGEMM's masked layout, as `moe_ep_deepgemm_preprocess` fills it with unquantised rows."""
    (tokens, width), top_k = hidden.shape, expert_ids.shape[1]
    height = (tokens // _SLAB_ROWS + 1) * _SLAB_ROWS
    counts, places = function(EP_KERNELS, "fused_moe_dispatch_index")(
        expert_ids, local_experts, height, expert_start=first_expert
    )
    slabs = hidden.new_empty((local_experts, height, width))
    function(EP_KERNELS, "fill_gateup_input_triton_kernel")[(tokens,)](
        hidden, None, slabs, None, places, expert_ids, top_k, width, 0, height, 0, 0, 1024, IS_FP8=False
    )

    # The op wants the used rows of the slabs end to end.
    ends = counts.cumsum(0)
    starts = ends - counts
    positions = torch.where(places < 0, places, starts[places.clamp(min=0) // height] + places % height)
    rows = torch.arange(expert_ids.numel(), device=hidden.device)
    experts = torch.searchsorted(ends, rows, right=True).clamp(max=local_experts - 1)
    return (
        counts,
        positions.view(tokens, top_k),
        slabs[experts, (rows - starts[experts]).clamp(max=height - 1)],
    )


def _cutlass(hidden: Tensor, expert_ids: Tensor, local_experts: int, permuted_hidden: Tensor) -> Tensor:
    (tokens, width), top_k = hidden.shape, expert_ids.shape[1]
    positions = function(EP_KERNELS, "cutlass_w4_run_moe_ep_preproess")(expert_ids)
    function(EP_KERNELS, "pre_reorder_for_cutlass_moe")(
        hidden, permuted_hidden, positions, expert_ids, None, local_experts, top_k, tokens, width
    )
    return positions.view(tokens, top_k)


def _humming(
    hidden: Tensor, expert_ids: Tensor, local_experts: int, permuted_hidden: Tensor
) -> tuple[Tensor, Tensor]:
    moe_permute = function(EP_KERNELS, "moe_permute")
    # Older releases must be told that an id may be -1.
    options = {"is_ep": True} if accepts(moe_permute, "is_ep") else {}
    _, positions, offsets = moe_permute(hidden, expert_ids, local_experts, outputs=permuted_hidden, **options)
    # Any negative position marks a pair that is not routed.
    return positions.view(expert_ids.shape).clamp(min=-1), offsets


def entries() -> Iterator[Entry]:
    permute = functools.partial(
        Entry,
        "dispatcher.permute",
        unavailable=missing(EP_KERNELS),
        dtypes=FLOATS,
        index_dtypes=INDICES,
        layouts=["offset"],
        sentinel_ids="allowed",
        repeated_experts="allowed",
    )
    empty = {"tokens": {"min": 0}}
    # The kernel moves scales with the rows of any dtype but bfloat16.
    for name, dtypes, scaled in (
        ("moe.permute.ep_scatter", ["bfloat16"], []),
        ("moe.permute.ep_scatter_scaled", ["float32", "float16"], ["sources"]),
    ):
        yield permute(
            _scatter,
            name=name,
            returns=["counts", "row_experts", *scaled],
            dtypes=dtypes,
            **triton_kernel(
                "top_k",
                "hidden",
                "local_experts",
                layouts=["row_stride", "offset"],
                limits={**empty, "hidden": {"multiple_of": 128}},
                left_out={
                    **ATOMIC_ORDER,
                    **{dtype: "the other ep_scatter tests it" for dtype in FLOATS if dtype not in dtypes},
                    "hidden": "a scale covers 128 elements",
                    "scale_ue8m0": "dispatcher.permute has no packed scales",
                },
            ),
        )
    yield permute(
        _masked,
        name="moe.permute.masked",
        returns=["counts", "positions", "permuted_hidden"],
        repeated_experts="never",
        **triton_kernel(
            layouts=["offset"],
            limits={**empty, "local_experts": {"max": 256}, "hidden": {"max": 8192}},
            left_out={
                **_DENSE,
                **ATOMIC_ORDER,
                **dict.fromkeys(("local_experts", "hidden"), "each expert takes at least 256 rows of memory"),
                "repeated_experts": "an expert has room for each token only once",
            },
        ),
    )
    yield permute(
        _cutlass,
        name="moe.permute.cutlass",
        returns=["positions"],
        repeatable=True,
        bucket_order="token",
        **triton_kernel(
            layouts=["offset"],
            limits=empty,
            left_out={**_DENSE, "a1_scales": "dispatcher.permute moves rows unchanged"},
        ),
    )
    yield permute(
        _humming,
        name="moe.permute.humming",
        unavailable=missing_kernel(EP_KERNELS, f"{PACKAGE}.moe_permute_prepare"),
        returns=["positions", "offsets"],
        index_dtypes=["int32"],
        limits=empty,
        repeatable=True,
        capturable=True,
        left_out={
            **_DENSE,
            "int64": "the wrapper refuses ids that are not int32",
            "bucket_order": "it does not ask torch.sort for a stable order",
        },
    )
