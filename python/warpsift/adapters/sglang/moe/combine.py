"""The kernels of `ep_moe_kernels` that add up each token's expert outputs."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

from torch import Tensor

from warpsift import Entry
from warpsift.adapters._contracts import FLOATS, INDICES
from warpsift.adapters._imports import missing
from warpsift.adapters.sglang.moe.common import EP_KERNELS, function, triton_kernel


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


def _dense_rows(**left_out: str) -> dict[str, Any]:
    return triton_kernel(
        layouts=["offset", "far"],
        limits={"tokens": {"min": 0}},
        left_out={"row_stride": "the kernel takes no strides", **left_out},
    )


def entries() -> Iterator[Entry]:
    combine = functools.partial(
        Entry,
        "dispatcher.combine",
        unavailable=missing(EP_KERNELS),
        dtypes=FLOATS,
        index_dtypes=INDICES,
        repeatable=True,
        batch_invariant=True,
        repeated_experts="allowed",
        sentinel_rows="zero",
    )
    yield combine(
        _gather,
        name="moe.combine.ep_gather",
        **triton_kernel(
            "top_k",
            layouts=["row_stride", "offset", "far"],
            limits={"tokens": {"min": 0}, "hidden": {"multiple_of": 128}},
            left_out={"hidden": "the wrapper refuses rows that are not a multiple of 128"},
        ),
    )
    yield combine(
        _deep_gemm,
        name="moe.combine.deep_gemm",
        filler="minus_one",
        **_dense_rows(lora_delta="dispatcher.combine has no such term"),
    )
    yield combine(_cutlass, name="moe.combine.cutlass", **_dense_rows())
    yield combine(
        _humming,
        name="moe.combine.humming",
        filler="minus_one",
        accumulator="input",
        **_dense_rows(
            accumulator="it multiplies and adds in the dtype of the rows",
        ),
    )
