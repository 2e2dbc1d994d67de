"""`moe_fused_gate`, the router. It is a Triton kernel, or for the common sizes on a GPU a CUDA kernel."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

from torch import Tensor

import warpsift
from warpsift import Entry
from warpsift.adapters._imports import has_module, missing
from warpsift.adapters.sglang.moe.common import FLOATS, PACKAGE, function, triton_kernel

_GATE = f"{PACKAGE}.moe_fused_gate"
_ONE_WARP = f"{PACKAGE}.moe_route_warp"
_LAYOUTS = ["row_stride", "offset"]
_LEFT_OUT = {
    "int64": "it returns int32 ids only",
    "nan_weights": "a row with NaN may get weights of NaN",
    "top_k": "the kernel is unrolled top_k times, and a larger one takes too long to compile",
    "scoring_func": "dispatcher.route has no sqrtsoftplus scores",
    "dp_real_rows": "dispatcher.route has padding only at the end of a batch",
    "packed_out": "dispatcher.route has no output of packed ids and weights",
    "bias_alt": "dispatcher.route has one bias for all tokens",
    "renormalize_epsilon": "dispatcher.route allows no epsilon above 1e-20",
}


def _decline_unaligned(logits: Tensor, *router: Any) -> None:
    """The CUDA kernel's launcher checks that it can load rows as vectors."""
    aligned = logits.data_ptr() % 16 == 0 and logits.stride(0) * logits.element_size() % 16 == 0
    if aligned or not has_module(_ONE_WARP):
        return
    if function(_ONE_WARP, "covered")(logits.dtype, logits.shape[1], *router):
        raise warpsift.Declined("the CUDA kernel for this size takes aligned rows only")


def _gate(
    scoring: str,
    scales: bool,
    logits: Tensor,
    top_k: int,
    renormalize: int,
    real_tokens: Tensor | None = None,
    **rest: Any,
) -> tuple[Tensor, Tensor]:
    shared, groups, kept_groups = (
        rest.get("shared_experts", 0),
        rest.get("groups", 1),
        rest.get("kept_groups", 1),
    )
    _decline_unaligned(logits, top_k + shared, scoring, shared, groups, kept_groups)
    weights, expert_ids = function(_GATE, "moe_fused_gate")(
        logits,
        rest.get("bias"),
        top_k + shared,
        scoring_func=scoring,
        num_fused_shared_experts=shared,
        renormalize=bool(renormalize),
        routed_scaling_factor=rest.get("scale", 1.0),
        apply_routed_scaling_factor_on_output=scales,
        num_expert_group=groups,
        topk_group=kept_groups,
        num_token_non_padded=real_tokens,
    )
    return expert_ids, weights


def entries() -> Iterator[Entry]:
    """The engine gives softmax routers neither a bias nor groups, and sigmoid routers always a bias."""
    router = functools.partial(
        Entry,
        "dispatcher.route",
        unavailable=missing(_GATE),
        dtypes=FLOATS,
        repeatable=True,
        ties="lowest_id",
        score_error="relative",
        non_finite="any",
        padding_rows="zero",
    )
    limits = {"tokens": {"min": 0}, "top_k": {"max": 32}}
    most = {"tokens": 9, "top_k": 8}
    yield router(
        functools.partial(_gate, "softmax", False),
        name="moe.gate.softmax",
        ranks="logits",
        slot_order="descending",
        batch_invariant=True,
        **triton_kernel("experts", "top_k", layouts=_LAYOUTS, limits=limits, left_out=_LEFT_OUT, small=most),
    )
    for name, scales in (("moe.gate.sigmoid", True), ("moe.gate.sigmoid_unscaled", False)):
        radix = "the kernel for 16 of 896 experts lists them by id, and takes only aligned, unpadded batches"
        yield router(
            functools.partial(_gate, "sigmoid", scales),
            name=name,
            arguments=["bias", "groups", "kept_groups", "scale", "shared_experts"],
            scoring="sigmoid",
            group_score="top_two",
            scaled_by="router" if scales else "engine",
            **triton_kernel(
                "experts",
                "top_k",
                "groups",
                layouts=_LAYOUTS,
                limits={**limits, "shared_experts": {"max": 2}},
                left_out={
                    **_LEFT_OUT,
                    **dict.fromkeys(("slot_order", "batch_invariant"), radix),
                    "shared_experts": "each count compiles the kernel anew, and models fuse at most two",
                },
                small={**most, "groups": 8},
            ),
        )
