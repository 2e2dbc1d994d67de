"""Calls the router of FlashInfer's Python API, as SGLang does."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

import warpsift


def route(
    function: Callable[..., Any],
    keywords: Mapping[str, Any],
    logits: Tensor,
    bias: Tensor,
    top_k: int,
    scale: float,
    groups: int = 1,
    kept_groups: int = 1,
) -> dict[str, Tensor]:
    tokens, experts = logits.shape
    group_size = experts // groups
    # cuda/fused_topk_deepseek.cu has the same limits.
    if groups * kept_groups < top_k or (groups > 1 and (group_size > 32 or group_size * kept_groups > 128)):
        raise warpsift.Declined("its manual rules out this combination of experts, groups and top_k")
    weights = logits.new_full((tokens, top_k), torch.nan)
    expert_ids = logits.new_full((tokens, top_k), -1, dtype=torch.int32)
    try:
        function(logits, bias, groups, kept_groups, top_k, float(scale), weights, expert_ids, **keywords)
    except ValueError as error:
        if "must be contiguous" in str(error) and not logits.is_contiguous():
            raise warpsift.Declined("this release refuses rows that are not contiguous") from error
        raise
    return {"expert_ids": expert_ids, "weights": weights}
