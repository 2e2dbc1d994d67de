"""The routers, and the builders of a grouped GEMM's token list."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Iterator
from typing import Any

from torch import Tensor

import warpsift
from warpsift import Declined, Entry
from warpsift.adapters._imports import has_module, missing

_UTILS = "megatron.core.transformer.moe.moe_utils"
_SIGMOID_TOP_K = "megatron.core.inference.moe.sigmoid_topk"
_FUSED_MOE = "megatron.core.inference.moe.vllm_fused_moe"


def _route(
    options: dict[str, Any],
    logits: Tensor,
    top_k: int,
    groups: int,
    kept_groups: int,
    scale: float,
    **bias: Tensor,
) -> tuple[Tensor, Tensor]:
    if top_k < kept_groups:
        raise Declined("a group is scored by its top_k / kept_groups best experts")
    grouping = {"num_groups": groups, "group_topk": kept_groups} if groups > 1 else {}
    weights, expert_ids = importlib.import_module(_UTILS).topk_routing_with_score_function(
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


def _routers() -> Iterator[Entry]:
    shared: dict[str, Any] = {
        "unavailable": missing(_UTILS),
        "dtypes": ["float32", "bfloat16"],
        "index_dtypes": ["int64"],
        "group_score": "top_share",
        "working_dtype": "input",
    }
    sigmoid = {
        "arguments": ["bias"],
        "omissible": ["bias"],
        "scoring": "sigmoid",
        "renormalizes": "top_k_above_one",
    }
    variants: tuple[tuple[str, dict[str, Any], dict[str, Any]], ...] = (
        ("softmax", {}, {"ranks": "logits", "renormalizes": "always"}),
        ("pre_softmax", {"use_pre_softmax": True}, {}),
        ("sigmoid", {"score_function": "sigmoid"}, sigmoid),
    )
    for name, options, rules in variants:
        yield Entry(
            "dispatcher.route", functools.partial(_route, options), name=f"route.{name}", **shared, **rules
        )
    if not has_module(_SIGMOID_TOP_K):
        return
    on_gpu = warpsift.device() == "cuda"
    sizes = {"tokens": {"max": 8192 if on_gpu else 6}, "experts": {"min": 2, "max": 512}}
    yield Entry(
        "dispatcher.route",
        _sigmoid_top_k,
        name="route.sigmoid_triton",
        unavailable=missing(_SIGMOID_TOP_K),
        cases=200 if on_gpu else 60,
        index_dtypes=["int64"],
        # From 8 on it calls tl.topk, which takes the interpreter seconds.
        limits={**sizes, "top_k": {"min": 2, "max": 32 if on_gpu else 7}},
        recompiles_on=["experts", "top_k"] if on_gpu else [],
        capturable=on_gpu,
        repeatable=True,
        scoring="sigmoid",
        renormalizes="always",
        ties="lowest_id",
    )


def _aligners() -> Iterator[Entry]:
    on_gpu = warpsift.device() == "cuda"
    sizes = {"tokens": 8192} if on_gpu else {"tokens": 80, "top_k": 4, "local_experts": 8}
    unavailable = missing(_FUSED_MOE)
    builders: dict[str, dict[str, Any]] = {
        "cuda_graphable": {"unused_rows": "filled", "unused_blocks": "filled"}
    }
    limits: dict[str, Any] = {size: {"max": most} for size, most in sizes.items()}
    if not unavailable and hasattr(importlib.import_module(_FUSED_MOE), "_moe_align_block_size_parallel"):
        tiles = {**limits, "block_size": {"values": [16, 32, 64]}}
        builders["parallel"] = {"limits": tiles, "bucket_order": "token", "repeatable": True}
    for builder, rules in builders.items():
        yield Entry(
            "dispatcher.align",
            functools.partial(_align, builder),
            name=f"align.{builder}",
            unavailable=unavailable,
            cases=200 if on_gpu else 60,
            index_dtypes=["int64"],
            recompiles_on=["tokens", "top_k", "local_experts", "block_size"] if on_gpu else [],
            capturable=on_gpu,
            sentinel_ids="allowed",
            **{"limits": limits, **rules},
        )


def entries() -> Iterator[Entry]:
    """Those that this release has."""
    yield from _routers()
    yield from _aligners()
