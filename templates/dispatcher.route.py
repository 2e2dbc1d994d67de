"""A warpsift target for dispatcher.route. Put your own code in it, then run:

    warpsift check --target THIS_FILE.py

docs/ops/routing.md lists the arguments and rules.
"""

import torch

import warpsift


# Each parameter is a feature that gets tested. Others are groups, kept_groups, scale and shared_experts.
@warpsift.target("dispatcher.route", dtypes=["float32", "float16", "bfloat16"])
def route(logits, top_k, sigmoid, renormalize, bias=None):
    """Gives each row of logits [tokens, experts] its top_k experts and their weights."""
    scores = logits.float().sigmoid() if sigmoid else logits.float().softmax(-1)
    expert_ids = torch.topk(scores if bias is None else scores + bias, top_k).indices
    weights = scores.gather(-1, expert_ids)
    if renormalize:
        weights = weights / (weights.sum(-1, keepdim=True) + 1e-20)
    return expert_ids, weights
