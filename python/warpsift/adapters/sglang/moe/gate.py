"""`moe_fused_gate`, the router. It is a Triton kernel, or for the common sizes a CUDA kernel."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

from torch import Tensor

from warpsift import Entry
from warpsift.adapters._contracts import FLOATS
from warpsift.adapters._imports import has_module, missing
from warpsift.adapters.sglang.jit import missing_kernel
from warpsift.adapters.sglang.moe.common import PACKAGE, function, triton_kernel

_GATE = f"{PACKAGE}.moe_fused_gate"
_RADIX = f"{PACKAGE}.moe_route_radix"
_ONE_WARP = f"{PACKAGE}.moe_route_warp"
_LEFT_OUT = {
    "int64": "it returns int32 ids only",
    "nan_weights": "a row with NaN may get weights of NaN",
    **dict.fromkeys(("experts", "top_k", "groups", "shared_experts"), "each value costs a compilation"),
    "scoring_func": "dispatcher.route has no sqrtsoftplus scores",
    "dp_real_rows": "dispatcher.route has padding only at the end of a batch",
    "packed_out": "dispatcher.route has no output of packed ids and weights",
    "bias_alt": "dispatcher.route has one bias for all tokens",
    "renormalize_epsilon": "dispatcher.route allows no epsilon above 1e-20",
}


def _gate(
    scoring: str,
    scales: bool,
    logits: Tensor,
    top_k: int,
    renormalize: int,
    real_tokens: Tensor | None = None,
    **rest: Any,
) -> tuple[Tensor, Tensor]:
    shared = rest.get("shared_experts", 0)
    weights, expert_ids = function(_GATE, "moe_fused_gate")(
        logits,
        rest.get("bias"),
        top_k + shared,
        scoring_func=scoring,
        num_fused_shared_experts=shared,
        renormalize=bool(renormalize),
        routed_scaling_factor=rest.get("scale", 1.0),
        apply_routed_scaling_factor_on_output=scales,
        num_expert_group=rest.get("groups", 1),
        topk_group=rest.get("kept_groups", 1),
        num_token_non_padded=real_tokens,
    )
    return expert_ids, weights


def _router(name: str, scoring: str, scales: bool, **contract: Any) -> Entry:
    """The engine gives softmax routers neither a bias nor groups, and sigmoid routers always a bias."""
    if scoring == "softmax":
        contract["ranks"] = "logits"
    else:
        contract |= {
            "arguments": ["bias", "groups", "kept_groups", "scale", "shared_experts"],
            "scoring": scoring,
            "group_score": "top_two",
            "scaled_by": "router" if scales else "engine",
        }
    return Entry(
        "dispatcher.route",
        functools.partial(_gate, scoring, scales),
        name=f"moe.gate.{name}",
        repeatable=True,
        batch_invariant=True,
        ties="lowest_id",
        slot_order="descending",
        score_error="relative",
        non_finite="any",
        padding_rows="zero",
        **contract,
    )


def _limits(**values: list[int]) -> dict[str, Any]:
    return {"tokens": {"min": 0}, **{size: {"values": listed} for size, listed in values.items()}}


def _triton_entries() -> Iterator[Entry]:
    """These entry points get a few expert counts for which SGLang has no CUDA kernel."""
    limits = _limits(experts=[8, 60, 1025], top_k=[1, 6], groups=[1, 4], shared_experts=[0, 1])
    keywords = triton_kernel(layouts=["row_stride", "offset"], limits=limits, left_out=_LEFT_OUT)
    for name, scoring, scales in (
        ("softmax", "softmax", False),
        ("sigmoid", "sigmoid", True),
        ("sigmoid_unscaled", "sigmoid", False),
    ):
        yield _router(name, scoring, scales, unavailable=missing(_GATE), dtypes=FLOATS, **keywords)


def _one_warp_entries() -> Iterator[Entry]:
    """The sizes are those of Qwen3 and of DeepSeek V3. Each router and dtype costs a run of nvcc."""
    left_out = {
        **_LEFT_OUT,
        **dict.fromkeys(("row_stride", "offset"), "the launcher refuses rows that are not aligned vectors"),
        "float16": "SGLang gives float16 logits to the Triton kernel",
    }
    shared = {
        "unavailable": missing_kernel(_GATE),
        "dtypes": ["float32", "bfloat16"],
        "capturable": True,
        "left_out": left_out,
    }
    yield _router("warp_softmax", "softmax", False, limits=_limits(experts=[128], top_k=[8]), **shared)
    limits = _limits(experts=[256], top_k=[8], groups=[1, 8], shared_experts=[0, 1])
    yield _router("warp_sigmoid", "sigmoid", True, limits=limits, recompiles_on=["groups"], **shared)


def _radix(logits: Tensor, bias: Tensor, top_k: int, renormalize: int, scale: float) -> tuple[Tensor, Tensor]:
    return _gate("sigmoid", True, logits, top_k, renormalize, bias=bias, scale=scale)


def _radix_entry() -> Entry:
    """A kernel for one router, which takes 16 of 896 experts."""
    to_triton = "SGLang gives such a call to the Triton kernel"
    return Entry(
        "dispatcher.route",
        _radix,
        name="moe.gate.radix",
        unavailable=missing_kernel(_GATE),
        dtypes=["float32", "bfloat16"],
        limits=_limits(experts=[896], top_k=[16]),
        capturable=True,
        repeatable=True,
        batch_invariant=True,
        scoring="sigmoid",
        ties="lowest_id",
        score_error="relative",
        non_finite="any",
        left_out={
            **_LEFT_OUT,
            **dict.fromkeys(("experts", "top_k", "float16", "row_stride", "offset"), to_triton),
            "slot_order": "it lists the experts by id",
        },
    )


def entries() -> Iterator[Entry]:
    yield from _triton_entries()
    if has_module(_ONE_WARP):
        yield from _one_warp_entries()
    if has_module(_RADIX):
        yield _radix_entry()
