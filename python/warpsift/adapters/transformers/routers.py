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
from warpsift.adapters._imports import missing

_GROUPED = ["groups", "kept_groups", "scale"]
# For each model, its router's class and its contract.
_ROUTERS: dict[str, tuple[str, dict[str, Any]]] = {
    "mixtral": ("MixtralTopKRouter", {"renormalizes": "always", "slot_order": "descending"}),
    "qwen3_moe": ("Qwen3MoeTopKRouter", {"arguments": ["renormalize"], "working_dtype": "input"}),
    "gpt_oss": ("GptOssTopKRouter", {"ranks": "logits", "renormalizes": "always", "working_dtype": "input"}),
    "deepseek_v2": ("DeepseekV2TopkRouter", {"arguments": _GROUPED, "group_score": "max"}),
    "deepseek_v3": (
        "DeepseekV3TopkRouter",
        {
            "arguments": [*_GROUPED, "bias", "renormalize"],
            "limits": {"experts": {"min": 2, "max": 512}},
            "scoring": "sigmoid",
            "group_score": "top_two",
        },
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
    router = getattr(importlib.import_module(module), name)(config).requires_grad_(False).to(logits)
    torch.nn.init.eye_(router.weight)
    if "bias" in settings:
        router.e_score_correction_bias = settings["bias"]
    _, weights, expert_ids = router(logits)
    return expert_ids, weights


def entries() -> Iterator[Entry]:
    """One for each model."""
    for model, (name, rules) in _ROUTERS.items():
        module = f"transformers.models.{model}.modeling_{model}"
        unavailable = missing(module)
        if not unavailable and not hasattr(importlib.import_module(module), name):
            unavailable = f"this release has no {name}"
        yield Entry(
            "dispatcher.route",
            functools.partial(_route, module, name),
            name=f"router.{model}",
            unavailable=unavailable,
            dtypes=["float32", "bfloat16"],
            index_dtypes=["int64"],
            **{"limits": {"experts": {"max": 512}}, **rules},
        )
