"""The kernels that add up each token's expert outputs."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Iterator

import torch
from torch import Tensor

from warpsift import Entry
from warpsift.adapters._contracts import FLOATS, INDICES
from warpsift.adapters._imports import has_module, missing
from warpsift.adapters.vllm import extension
from warpsift.adapters.vllm.moe.common import (
    CUSTOM_OPS,
    NO_EMPTY_BATCH,
    PACKAGE,
    function,
    missing_op,
    takes,
    triton_kernel,
)

_COMPILED = "moe_permute_unpermute"
_DEEP_GEMM = "deep_gemm_utils"
_MUL_SUM = "moe_fused_mul_sum"

# Each kernel adds a token's rows in slot order, in float32.
_Combine = functools.partial(
    Entry, "dispatcher.combine", dtypes=FLOATS, repeatable=True, batch_invariant=True
)


def _unpermute(
    expert_output: Tensor, positions: Tensor, weights: Tensor, offsets: Tensor, combined: Tensor
) -> None:
    function(_COMPILED, "moe_unpermute")(combined, expert_output, weights, positions, offsets.long())


def _sum(expert_output: Tensor, combined: Tensor, **routing: Tensor) -> None:
    # The op takes any strides in its inputs, and refuses them in its output.
    out = combined if combined.is_contiguous() else torch.empty_like(combined).contiguous()
    importlib.import_module(CUSTOM_OPS).moe_sum(
        expert_output, out, routing.get("expert_ids"), routing.get("expert_map")
    )
    combined.copy_(out)


def _gather(
    expert_output: Tensor,
    expert_ids: Tensor,
    positions: Tensor,
    weights: Tensor,
    combined: Tensor,
    expert_map: Tensor | None = None,
) -> None:
    function(_DEEP_GEMM, "deepgemm_unpermute_and_reduce")(
        expert_output, expert_ids, weights, positions, expert_map, combined
    )


def _mul_sum(
    expert_output: Tensor, expert_ids: Tensor, weights: Tensor, combined: Tensor, **rest: Tensor
) -> None:
    count = {"num_valid_tokens": rest["real_tokens"]} if "real_tokens" in rest else {}
    function(_MUL_SUM, _MUL_SUM)(
        expert_output, weights, combined, expert_ids, rest.get("expert_map"), **count
    )


def unpermute_entries() -> Iterator[Entry]:
    dense = "the kernel takes no strides, and reads rows as aligned 16-byte vectors"
    yield _Combine(
        _unpermute,
        name="cuda.moe_unpermute",
        unavailable=missing_op("moe_unpermute", _COMPILED),
        limits={"hidden": {"multiple_of": 8}},
        filler="past_end",
        repeated_experts="allowed",
        capturable=True,
        left_out={
            **NO_EMPTY_BATCH,
            **dict.fromkeys(("row_stride", "offset"), dense),
            "far": "with offsets, only a row stride can put rows that far, and the kernel takes none",
            "int64": "the kernel reads int32 positions only",
            "hidden": "the wrapper refuses rows that are not a multiple of 16 bytes",
        },
    )


def sum_entries() -> Iterator[Entry]:
    """The op has one set of kernels for a call with expert ids, and one for a call without."""
    summed = functools.partial(
        _Combine,
        _sum,
        unavailable=extension.missing_op("_moe_C::moe_sum") or missing(CUSTOM_OPS),
        layouts=["row_stride", "offset", "far"],
        repeated_experts="allowed",
        capturable=True,
        left_out=NO_EMPTY_BATCH,
    )
    yield summed(name="cuda.moe_sum")
    yield summed(
        name="cuda.moe_sum_local",
        arguments=["expert_ids", "expert_map"],
        omissible=["expert_map"],
        index_dtypes=INDICES,
        sentinel_rows="zero",
    )


def gather_entries() -> Iterator[Entry]:
    yield _Combine(
        _gather,
        name="moe.ep_gather",
        unavailable=missing(f"{PACKAGE}.{_DEEP_GEMM}"),
        index_dtypes=INDICES,
        layouts=["row_stride", "offset", "far"],
        repeated_experts="allowed",
        sentinel_rows="zero",
        **triton_kernel("top_k", limits={}, left_out=NO_EMPTY_BATCH),
    )


def mul_sum_entries() -> Iterator[Entry]:
    """The releases that take a count of real rows leave the others, and rows of -1, untouched."""
    if not has_module(f"{PACKAGE}.{_MUL_SUM}"):
        return
    counts = takes(_MUL_SUM, _MUL_SUM, "num_valid_tokens")
    yield _Combine(
        _mul_sum,
        name="moe.fused_mul_sum",
        unavailable=missing(f"{PACKAGE}.{_MUL_SUM}"),
        arguments=["expert_map", *(["real_tokens"] if counts else [])],
        # Older releases look at the ids only if there is a map.
        omissible=["expert_map", "real_tokens"] if counts else [],
        index_dtypes=INDICES,
        layouts=["offset"],
        repeated_experts="allowed",
        sentinel_rows="untouched" if counts else "unspecified",
        padding_rows="untouched" if counts else "unspecified",
        **triton_kernel(
            "top_k",
            "hidden",
            limits={"tokens": {"min": 0}},
            left_out=dict.fromkeys(("row_stride", "far"), "the wrapper refuses rows that are not dense"),
        ),
    )
