"""A warpsift target for dispatcher.combine. Put your own code in it, then run:

    warpsift check --target THIS_FILE.py

docs/ops/dispatcher.md lists the arguments and rules.
"""

import torch

import warpsift


# Each parameter is a feature that gets tested. Others are expert_ids, expert_map and real_tokens.
@warpsift.target(
    "dispatcher.combine",
    filler="minus_one",
    repeated_experts="allowed",
    dtypes=["float32", "float16", "bfloat16"],
)
def combine(expert_output, positions, weights):
    """Adds up, for each token, the rows of expert_output that positions [tokens, top_k] names."""
    terms = expert_output[positions.clamp(min=0)].float() * weights[..., None]
    return torch.where(positions[..., None] >= 0, terms, 0).sum(1)
