"""The kernels of `ep_moe_kernels` that add up each token's expert outputs."""

from __future__ import annotations

import functools
from collections.abc import Iterator

from torch import Tensor

import warpsift
from warpsift import Entry
from warpsift.adapters._imports import missing
from warpsift.adapters.sglang.moe.common import EP_KERNELS, FLOATS, INDICES, function, triton_kernel


def _gather(
    expert_output: Tensor, expert_ids: Tensor, positions: Tensor, weights: Tensor, combined: Tensor
) -> None:
    function(EP_KERNELS, "ep_gather")(expert_output, expert_ids, weights, positions, combined)


def _deep_gemm(
    expert_output: Tensor,
    expert_ids: Tensor,
    positions: Tensor,
    weights: Tensor,
    scale: float,
    combined: Tensor,
) -> None:
    function(EP_KERNELS, "post_reorder_deepgemm")(
        expert_output,
        combined,
        positions,
        expert_ids,
        weights,
        expert_ids.shape[1],
        *combined.shape,
        scale,
    )


def _cutlass(
    expert_output: Tensor,
    expert_ids: Tensor,
    experts: int,
    positions: Tensor,
    weights: Tensor,
    scale: float,
    combined: Tensor,
) -> None:
    function(EP_KERNELS, "post_reorder_for_cutlass_moe")(
        expert_output,
        combined,
        positions,
        expert_ids,
        weights,
        experts,
        expert_ids.shape[1],
        *combined.shape,
        scale,
    )


def _humming(
    expert_output: Tensor,
    expert_ids: Tensor,
    positions: Tensor,
    weights: Tensor,
    scale: float,
    combined: Tensor,
) -> None:
    function(EP_KERNELS, "moe_unpermute")(expert_output, positions, expert_ids, weights, scale, combined)


def entries() -> Iterator[Entry]:
    on_gpu = warpsift.device() == "cuda"
    layouts = ["offset", "far"] if on_gpu else ["offset"]
    no_far = {} if on_gpu else {"far": "triton's interpreter copies whole tensors"}
    empty = {"tokens": {"min": 0}}
    combine = functools.partial(
        Entry,
        "dispatcher.combine",
        unavailable=missing(EP_KERNELS),
        dtypes=FLOATS,
        index_dtypes=INDICES,
        layouts=layouts,
        repeatable=True,
        batch_invariant=True,
        repeated_experts="allowed",
        sentinel_rows="zero",
    )
    yield combine(
        _gather,
        name="moe.combine.ep_gather",
        layouts=["row_stride", *layouts],
        **triton_kernel(
            "top_k",
            limits={**empty, "hidden": {"multiple_of": 128}},
            left_out={**no_far, "hidden": "the wrapper refuses rows that are not a multiple of 128"},
        ),
    )
    dense = {**no_far, "row_stride": "the kernel takes no strides"}
    yield combine(
        _deep_gemm,
        name="moe.combine.deep_gemm",
        filler="minus_one",
        **triton_kernel(
            limits=empty, left_out={**dense, "lora_delta": "dispatcher.combine has no such term"}
        ),
    )
    yield combine(_cutlass, name="moe.combine.cutlass", **triton_kernel(limits=empty, left_out=dense))
    dense["accumulator"] = "it multiplies and adds in the dtype of the rows"
    if not on_gpu:
        dense["bfloat16"] = "triton's interpreter cannot do arithmetic in bfloat16"
    yield combine(
        _humming,
        name="moe.combine.humming",
        dtypes=FLOATS if on_gpu else ["float32", "float16"],
        filler="minus_one",
        accumulator="input",
        **triton_kernel(limits=empty, left_out=dense),
    )
