"""A warpsift target for dispatcher.permute. Put your own code in it, then run:

    warpsift check --target THIS_FILE.py

docs/ops/dispatcher.md lists the arguments and rules.
"""

import torch

import warpsift


# Each parameter is a feature that gets tested. Others are expert_map, alignment and weights.
@warpsift.target(
    "dispatcher.permute", returns=["counts", "sources", "permuted_hidden"], repeated_experts="allowed"
)
def permute(expert_ids, hidden, local_experts, first_expert, real_tokens):
    """Sorts the real rows of hidden [tokens, hidden] by their local experts in expert_ids [tokens, top_k]."""
    top_k = expert_ids.shape[1]
    local = expert_ids[: int(real_tokens)].flatten() - first_expert
    pairs = torch.nonzero((local >= 0) & (local < local_experts))[:, 0]
    sources = pairs[local[pairs].argsort()] // top_k
    return torch.bincount(local[pairs], minlength=local_experts), sources, hidden[sources]
