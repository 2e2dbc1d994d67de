"""The routers: the compiled top-k and grouped top-k, and the grouped top-k in torch."""

from __future__ import annotations

import contextlib
import functools
import inspect
import os
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch import Tensor

from warpsift import Entry
from warpsift.adapters._contracts import FLOATS, INDICES
from warpsift.adapters._imports import accepts, has_module, missing
from warpsift.adapters.vllm.moe.common import PACKAGE, function, missing_op, takes

_GROUPED = "router.grouped_topk_router"
_PLAIN = "router.fused_topk_router"
_BIASED = "router.fused_topk_bias_router"
_GROUPED_LEFT_OUT = {
    "int64": "it returns int32 ids only",
    "experts": "the engine gives a model with no more experts than groups another router",
    "working_dtype": "scores and keys are held in the dtype of the logits",
    "nan_weights": "a row with NaN may get weights of NaN",
}


def _is_padding(logits: Tensor, padding: dict[str, Tensor]) -> dict[str, Tensor]:
    """The keyword that marks padding rows, in the releases that have it."""
    if not padding:
        return {}
    return {"is_padding": torch.arange(len(logits), device=logits.device) >= padding["real_tokens"]}


def _forward_pass(**padding: Tensor) -> Any:
    """A context in which the ungrouped routers find the padding mask, as in a model's forward pass."""
    if not padding:
        return contextlib.nullcontext()
    from vllm.forward_context import ForwardContext, override_forward_context

    return override_forward_context(
        ForwardContext(no_compile_layers={}, attn_metadata={}, slot_mapping={}, **padding)
    )


def _without_special_kernel() -> Any:
    """Since 0.36.0 the wrapper gives 8 of 256 experts to another op, whose arithmetic differs."""
    name = f"{PACKAGE}.{_BIASED}.can_use_muse_spark_routing"
    return mock.patch(name, lambda *arguments: False, create=True)


def _topk(
    scoring: str,
    logits: Tensor,
    top_k: int,
    renormalize: int,
    scale: float,
    expert_ids: Tensor,
    bias: Tensor | None = None,
    **padding: Tensor,
) -> Tensor:
    options = {
        "scoring_func": scoring,
        "topk": top_k,
        "renormalize": bool(renormalize),
        "indices_type": expert_ids.dtype,
    }
    with _forward_pass(**_is_padding(logits, padding)):
        if bias is None and scale == 1:
            weights, ids, _ = function(_PLAIN, "fused_topk")(logits, logits, **options)
        else:
            with _without_special_kernel():
                weights, ids = function(_BIASED, "fused_topk_bias")(
                    logits, logits, e_score_correction_bias=bias, routed_scaling_factor=scale, **options
                )
    if not len(logits):
        # vLLM does not check every launch. This launch makes torch report a failed one within this call.
        logits.new_ones(1)
    expert_ids.copy_(ids)
    return weights


def _grouped(
    fused: bool,
    logits: Tensor,
    top_k: int,
    sigmoid: int,
    groups: int,
    kept_groups: int,
    renormalize: int,
    scale: float,
    **rest: Tensor,
) -> tuple[Tensor, Tensor]:
    options = {
        "topk": top_k,
        "renormalize": bool(renormalize),
        "num_expert_group": groups,
        "topk_group": kept_groups,
        "scoring_func": "sigmoid" if sigmoid else "softmax",
        "routed_scaling_factor": scale,
        "e_score_correction_bias": rest.pop("bias", None),
        **_is_padding(logits, rest),
    }
    if fused:
        weights, expert_ids = function(_GROUPED, "fused_grouped_topk")(logits, logits, **options)
        return expert_ids, weights
    # torch.compile would take seconds for each new set of options.
    grouped_topk = inspect.unwrap(function(_GROUPED, "grouped_topk"))
    # Otherwise a call with a bias goes to the compiled op. vLLM reads the variable at each call.
    with mock.patch.dict(os.environ, VLLM_USE_FUSED_MOE_GROUPED_TOPK="0"):
        weights, expert_ids = grouped_topk(logits, logits, **options)
    return expert_ids, weights


def _padding_argument(module: str, name: str) -> list[str]:
    return ["real_tokens"] if takes(module, name, "is_padding") else []


def _topk_masks_padding() -> bool:
    from vllm import _custom_ops

    return accepts(_custom_ops.topk_softmax, "is_padding")


def topk_entries() -> Iterator[Entry]:
    """Unaligned logits have an entry point of their own, because a misaligned load ends the process."""
    for name, scoring, layout in (
        ("cuda.topk_softmax", "softmax", "row_stride"),
        ("cuda.topk_sigmoid", "sigmoid", "row_stride"),
        ("cuda.topk_softmax_unaligned", "softmax", "offset"),
    ):
        unavailable = missing_op(f"topk_{scoring}", _BIASED)
        left_out = {"indices_type": "the kernel also writes uint32 ids, which the op lacks"}
        left_out["padding_rows"] = "padding rows get the id -1 and keep their weights"
        left_out["ranks"] = "it ranks the scores, which may round to the same number"
        if scoring == "sigmoid" and has_module(f"{PACKAGE}.router.muse_spark_routing"):
            left_out["muse_spark_routing"] = "dispatcher.route cannot describe its epsilon of 1e-15"
        if layout == "offset":
            left_out["row_stride"] = "cuda.topk_softmax tests it"
        else:
            left_out["offset"] = "cuda.topk_softmax_unaligned tests it, on the same kernel template"
        yield Entry(
            "dispatcher.route",
            functools.partial(_topk, scoring),
            name=name,
            unavailable=unavailable,
            cases=100 if layout == "offset" else None,
            arguments=["real_tokens"] if not unavailable and _topk_masks_padding() else [],
            dtypes=FLOATS,
            index_dtypes=INDICES,
            layouts=[layout],
            limits={"tokens": {"min": 0}},
            repeatable=True,
            batch_invariant=True,
            scoring=scoring,
            ties="lowest_id",
            slot_order="descending",
            score_error="relative",
            non_finite="any",
            nan_weights="finite",
            capturable=True,
            left_out=left_out,
        )


def grouped_entries() -> Iterator[Entry]:
    """The engine calls this op for a model that has a bias, up to 32 groups and a top_k of up to 32."""
    unavailable = missing_op("grouped_topk", _GROUPED)
    yield Entry(
        "dispatcher.route",
        functools.partial(_grouped, True),
        name="cuda.grouped_topk",
        unavailable=unavailable,
        arguments=["bias", *([] if unavailable else _padding_argument(_GROUPED, "fused_grouped_topk"))],
        dtypes=FLOATS,
        layouts=["row_stride", "offset"],
        limits={"tokens": {"min": 0}, "experts": {"min": 2}, "groups": {"max": 32}, "top_k": {"max": 32}},
        repeatable=True,
        batch_invariant=True,
        group_score="top_two",
        ties="lowest_id",
        slot_order="descending",
        working_dtype="input",
        non_finite="any",
        masked_keys="any",
        padding_rows="zero",
        capturable=True,
        left_out={
            **_GROUPED_LEFT_OUT,
            "groups": "the op refuses more than 32",
            "top_k": "the op refuses more than 32",
            "masked_keys": "most of its kernels rank a logit of -inf last, whatever its bias",
            "score_error": "its sigmoid is made from tanh, and a bias is added and taken off again",
        },
    )


def torch_entries() -> Iterator[Entry]:
    """Yields the router in torch, which the engine uses for the models that the compiled op does not
    serve."""
    unsorted = "torch.topk is called with sorted=False, and promises no order"
    yield Entry(
        "dispatcher.route",
        functools.partial(_grouped, False),
        name="route.grouped_topk",
        unavailable=missing(f"{PACKAGE}.{_GROUPED}"),
        arguments=["bias", *_padding_argument(_GROUPED, "grouped_topk")],
        omissible=["bias"],
        dtypes=FLOATS,
        layouts=["row_stride", "offset"],
        limits={"experts": {"min": 2}},
        repeatable=True,
        working_dtype="input",
        score_error="relative",
        underflow_weights="unspecified",
        non_finite="any",
        padding_rows="zero",
        capturable=True,
        left_out={
            **_GROUPED_LEFT_OUT,
            **dict.fromkeys(("ties", "slot_order", "batch_invariant"), unsorted),
            "empty_batch": "torch refuses to infer the size of a group from an empty tensor",
            "underflow_weights": "it divides by the sum of the scores, even if that is 0",
        },
    )
