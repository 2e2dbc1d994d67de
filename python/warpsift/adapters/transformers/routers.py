"""Routers of five models. Each has a linear layer first, which gets the identity as its weight."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from warpsift import Declined, Entry
from warpsift.adapters._contracts import FLOATS
from warpsift.adapters._imports import missing

_GROUPED = ["groups", "kept_groups", "scale"]
_BY_SCORES = {"ranks": "it compares scores, which may round to the same number"}
_NARROW = {"weight_dtype": "it returns the weights in the dtype of its input"}
_UNSORTED = {"slot_order": "it asks torch for an unsorted top-k", **_BY_SCORES}
_LEFT_OUT = {
    "int32": "it returns int64 ids",
    "experts": "the identity matrix that replaces the linear layer grows with the square of this number",
    "non_finite": "the identity would spread one such logit over its whole row as NaN",
    "ties": "torch.topk promises no order in a tie",
    "batch_invariant": "torch picks its top-k and its reductions by the batch's shape",
}

# For each model, its router's class, its contract, and its own reasons for what that leaves out.
_ROUTERS: dict[str, tuple[str, dict[str, Any], dict[str, str]]] = {
    "mixtral": ("MixtralTopKRouter", {"renormalizes": "always", "slot_order": "descending"}, _BY_SCORES),
    "qwen3_moe": (
        "Qwen3MoeTopKRouter",
        {"arguments": ["renormalize"], "weight_dtype": "input", "slot_order": "descending"},
        {**_NARROW, **_BY_SCORES},
    ),
    "gpt_oss": (
        "GptOssTopKRouter",
        {"ranks": "logits", "renormalizes": "always", "weight_dtype": "input", "slot_order": "descending"},
        _NARROW,
    ),
    "deepseek_v2": (
        "DeepseekV2TopkRouter",
        {"arguments": _GROUPED, "group_score": "max", "capturable": False},
        {**_UNSORTED, "capturable": "the adapter reads the scores to decline a case in which one underflows"},
    ),
    "deepseek_v3": (
        "DeepseekV3TopkRouter",
        {
            "arguments": [*_GROUPED, "bias", "renormalize"],
            "limits": {"tokens": {"min": 0}, "experts": {"min": 2, "max": 512}},
            "scoring": "sigmoid",
            "group_score": "top_two",
        },
        _UNSORTED,
    ),
}


def _route(module: str, name: str, logits: Tensor, top_k: int, **settings: Any) -> tuple[Tensor, Tensor]:
    if name.startswith("DeepseekV2") and settings["groups"] > 1 and not logits.float().softmax(-1).all():
        raise Declined("a score underflows to 0, which is also how it masks a dropped group")
    experts = logits.shape[1]
    config = SimpleNamespace(
        hidden_size=experts,
        num_experts=experts,
        num_local_experts=experts,
        num_experts_per_tok=top_k,
        norm_topk_prob=bool(settings.get("renormalize")),
        routed_scaling_factor=settings.get("scale"),
        n_group=settings.get("groups"),
        topk_group=settings.get("kept_groups"),
        topk_method="greedy" if settings.get("groups") == 1 else "group_limited_greedy",
    )
    # Parameters that were made on the host could not be copied while a graph is captured.
    with logits.device:
        router = getattr(importlib.import_module(module), name)(config).requires_grad_(False).to(logits)
    torch.nn.init.eye_(router.weight)
    if "bias" in settings:
        router.e_score_correction_bias = settings["bias"]
    _, weights, expert_ids = router(logits)
    return expert_ids, weights


def entries() -> Iterator[Entry]:
    """One for each model."""
    shared = {
        "dtypes": FLOATS,
        "index_dtypes": ["int64"],
        "layouts": ["row_stride", "offset"],
        "limits": {"tokens": {"min": 0}, "experts": {"max": 512}},
        "capturable": True,
        "repeatable": True,
        "score_error": "relative",
    }
    for model, (name, rules, reasons) in _ROUTERS.items():
        module = f"transformers.models.{model}.modeling_{model}"
        unavailable = missing(module)
        if not unavailable and not hasattr(importlib.import_module(module), name):
            unavailable = f"this release has no {name}"
        yield Entry(
            "dispatcher.route",
            functools.partial(_route, module, name),
            name=f"router.{model}",
            unavailable=unavailable,
            left_out={**_LEFT_OUT, **reasons},
            **{**shared, **rules},
        )
