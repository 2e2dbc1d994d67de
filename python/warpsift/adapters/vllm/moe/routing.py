"""The grouped top-k router, in torch."""

from __future__ import annotations

import importlib
import inspect
import os

import torch
from torch import Tensor

from warpsift import Entry
from warpsift.adapters._imports import missing

_MODULE = "vllm.model_executor.layers.fused_moe.router.grouped_topk_router"


def _route(
    logits: Tensor,
    top_k: int,
    sigmoid: int,
    groups: int,
    kept_groups: int,
    renormalize: int,
    scale: float,
    bias: Tensor | None = None,
    **padding: Tensor,
) -> tuple[Tensor, Tensor]:
    # torch.compile would take seconds for each new set of options.
    grouped_topk = inspect.unwrap(importlib.import_module(_MODULE).grouped_topk)
    more = {}
    if padding:
        more["is_padding"] = torch.arange(len(logits), device=logits.device) >= padding["real_tokens"]
    scoring = "sigmoid" if sigmoid else "softmax"
    weights, expert_ids = grouped_topk(
        logits, logits, top_k, bool(renormalize), groups, kept_groups, scoring, scale, bias, **more
    )
    return expert_ids, weights


def entry() -> Entry:
    """It masks padding rows in the releases that take them."""
    # Otherwise a call with a bias goes to the compiled extension.
    os.environ["VLLM_USE_FUSED_MOE_GROUPED_TOPK"] = "0"
    unavailable = missing(_MODULE)
    takes_padding = (
        not unavailable
        and "is_padding" in inspect.signature(importlib.import_module(_MODULE).grouped_topk).parameters
    )
    return Entry(
        "dispatcher.route",
        _route,
        name="route.grouped_topk",
        unavailable=unavailable,
        arguments=["real_tokens"] if takes_padding else [],
        dtypes=["float32", "float16", "bfloat16"],
        layouts=["row_stride", "offset"],
        limits={"experts": {"min": 2}},
        working_dtype="input",
        underflow_weights="unspecified",
        padding_rows="zero",
    )
