"""A warpsift target for dispatcher.align. Put your own code in it, then run:

    warpsift check --target THIS_FILE.py

docs/ops/routing.md lists the arguments and rules.
"""

import torch

import warpsift


# Each parameter is a feature that gets tested. Others are expert_map, real_tokens and sp_rank.
@warpsift.target("dispatcher.align", sentinel_ids="allowed", repeated_experts="allowed")
def align(expert_ids, local_experts, first_expert, block_size):
    """Lists the (token, expert) pairs of expert_ids [tokens, top_k] by local expert, in padded blocks."""
    local = expert_ids.flatten().long() - first_expert
    pairs = torch.nonzero((local >= 0) & (local < local_experts))[:, 0]
    pairs = pairs[local[pairs].argsort()]
    counts = torch.bincount(local[pairs], minlength=local_experts)
    gaps = -counts % block_size
    rows = torch.arange(len(pairs), device=local.device) + (gaps.cumsum(0) - gaps)[local[pairs]]
    sorted_pairs = local.new_full((len(pairs) + int(gaps.sum()),), len(local))
    sorted_pairs[rows] = pairs
    return sorted_pairs, torch.repeat_interleave((counts + gaps) // block_size), len(sorted_pairs)
