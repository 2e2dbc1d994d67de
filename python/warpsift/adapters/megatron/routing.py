"""The routers, and the builders of a grouped GEMM's token list."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from warpsift import Entry
from warpsift.adapters._contracts import FLOATS, INDICES
from warpsift.adapters._imports import has_module, missing
from warpsift.adapters.megatron.reasons import ATOMICS, CONTIGUOUS, MANY_TOKENS

_UTILS = "megatron.core.transformer.moe.moe_utils"
_SIGMOID_TOP_K = "megatron.core.inference.moe.sigmoid_topk"
_FUSED_MOE = "megatron.core.inference.moe.vllm_fused_moe"
_INT64 = "it returns int64 ids"
_UNSORTED = "it does not sort a token's experts in inference"


def _route(
    options: dict[str, Any],
    logits: Tensor,
    top_k: int,
    groups: int,
    kept_groups: int,
    scale: float,
    **bias: Tensor,
) -> tuple[Tensor, Tensor]:
    grouping = {"num_groups": groups, "group_topk": kept_groups} if groups > 1 else {}
    route = importlib.import_module(_UTILS).topk_routing_with_score_function
    # Without gradients, as in inference, it asks torch for an unsorted top-k.
    with torch.no_grad():
        weights, expert_ids = route(
            logits,
            top_k,
            scaling_factor=scale,
            expert_bias=bias.get("bias"),
            dense_output=True,
            **grouping,
            **options,
        )
    return expert_ids, weights


def _sigmoid_top_k(logits: Tensor, top_k: int, bias: Tensor, scale: float) -> tuple[Tensor, Tensor]:
    weights, expert_ids = importlib.import_module(_SIGMOID_TOP_K).sigmoid_topk_routing(
        logits, bias, top_k, scale
    )
    return expert_ids, weights


def _align(
    builder: str,
    expert_ids: Tensor,
    block_size: int,
    local_experts: int,
    first_expert: int,
    real_tokens: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    hint = [expert_ids.numel()] if builder == "parallel" else []
    build = getattr(importlib.import_module(_FUSED_MOE), f"_moe_align_block_size_{builder}")
    pairs, experts, used_rows = build(expert_ids, block_size, local_experts, first_expert, real_tokens, *hint)
    # Megatron allocates a few more rows than the buckets can use.
    capacity = expert_ids.numel() + (block_size - 1) * local_experts
    return pairs[:capacity], experts[: -(-capacity // block_size)], used_rows


def _torch_routers() -> Iterator[Entry]:
    left_out = {
        "int32": _INT64,
        "empty_batch": "with groups, it raises an error for a batch without tokens",
        "batch_invariant": "torch picks its top-k and its reductions by the batch's shape",
        "ties": "torch.topk promises no order in a tie",
        "slot_order": _UNSORTED,
        "nan_weights": "a NaN score stays NaN",
        "weight_dtype": "it returns the weights in the dtype of the logits",
        "fused": "the fused router is Transformer Engine's",
    }
    by_logits = {
        "ranks": "logits",
        "renormalizes": "always",
        "working_dtype": "input",
        "left_out": {
            **left_out,
            "working_dtype": "it adds up group scores in the dtype of the logits",
            "non_finite": "it masks dropped groups with -inf, so a logit of -inf ties with their experts",
        },
    }
    by_scores = {
        "non_finite": "any",
        "left_out": {**left_out, "ranks": "it compares scores, which may round to the same number"},
    }
    sigmoid = {
        "arguments": ["bias"],
        "omissible": ["bias"],
        "scoring": "sigmoid",
        "renormalizes": "top_k_above_one",
    }
    variants: tuple[tuple[str, dict[str, Any], dict[str, Any]], ...] = (
        ("softmax", {}, by_logits),
        ("pre_softmax", {"use_pre_softmax": True}, by_scores),
        ("sigmoid", {"score_function": "sigmoid"}, {**by_scores, **sigmoid}),
    )
    for name, options, rules in variants:
        yield Entry(
            "dispatcher.route",
            functools.partial(_route, options),
            name=f"route.{name}",
            unavailable=missing(_UTILS),
            dtypes=FLOATS,
            index_dtypes=["int64"],
            layouts=["row_stride", "offset"],
            capturable=True,
            repeatable=True,
            group_score="top_share",
            weight_dtype="input",
            score_error="relative",
            **rules,
        )


def _triton_router() -> Entry:
    asserted = "the wrapper asserts contiguous float32 logits"
    supported = "it supports at most 512 experts, and a top_k from 2 to 32"
    return Entry(
        "dispatcher.route",
        _sigmoid_top_k,
        name="route.sigmoid_triton",
        unavailable=missing(_SIGMOID_TOP_K),
        cases=200,
        index_dtypes=["int64"],
        layouts=["offset"],
        limits={
            "tokens": {"min": 0, "max": 8192},
            "experts": {"min": 2, "max": 512},
            "top_k": {"min": 2, "max": 32},
        },
        recompiles_on=["experts", "top_k"],
        capturable=True,
        repeatable=True,
        scoring="sigmoid",
        renormalizes="always",
        ties="lowest_id",
        score_error="relative",
        left_out={
            **dict.fromkeys(["float16", "bfloat16", "row_stride"], asserted),
            **dict.fromkeys(["experts", "top_k"], supported),
            "int32": _INT64,
            "tokens": MANY_TOKENS,
            "non_finite": "it is documented for finite logits only",
            "slot_order": _UNSORTED,
            "batch_invariant": "outside batch-invariant mode, it sums with fewer warps from 1,024 tokens on",
        },
    )


def _aligner(builder: str, left_out: dict[str, str], limits: dict[str, Any], **rules: Any) -> Entry:
    return Entry(
        "dispatcher.align",
        functools.partial(_align, builder),
        name=f"align.{builder}",
        unavailable=missing(_FUSED_MOE),
        cases=200,
        index_dtypes=INDICES,
        layouts=["offset"],
        limits={"tokens": {"min": 0, "max": 8192}, **limits},
        recompiles_on=["tokens", "top_k", "local_experts", "block_size"],
        capturable=True,
        sentinel_ids="allowed",
        repeated_experts="allowed",
        left_out={"row_stride": CONTIGUOUS, "tokens": MANY_TOKENS, **left_out},
        **rules,
    )


def entries() -> Iterator[Entry]:
    """Yields the entry points that this release has."""
    yield from _torch_routers()
    if has_module(_SIGMOID_TOP_K):
        yield _triton_router()
    unordered = dict.fromkeys(["repeatable", "bucket_order"], ATOMICS)
    yield _aligner("cuda_graphable", unordered, {}, unused_rows="filled", unused_blocks="filled")
    if missing(_FUSED_MOE) or not hasattr(
        importlib.import_module(_FUSED_MOE), "_moe_align_block_size_parallel"
    ):
        return
    left_out = {
        **dict.fromkeys(["unused_rows", "unused_blocks"], "it writes only what the GEMM reads"),
        "block_size": "the engine gives this builder only its tiles of 16, 32 and 64 rows",
    }
    tiles = {"block_size": {"values": [16, 32, 64]}}
    yield _aligner("parallel", left_out, tiles, bucket_order="token", repeatable=True)
