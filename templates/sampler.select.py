"""A warpsift target for sampler.select. Put your own code in it, then run:

    warpsift check --target THIS_FILE.py

docs/ops/selection.md lists the arguments and rules.
"""

import torch

import warpsift


# Each parameter is a feature that gets tested. Without `lengths`, all of a row's scores are candidates.
@warpsift.target("sampler.select", top_k_ties="lowest_index", order="stable", returns=["values", "indices"])
def select(scores, top_k, lengths):
    """Takes scores [rows, vocab] and an int. Gives the top_k largest of each row's first `lengths` scores."""
    past_the_end = torch.arange(scores.shape[1], device=scores.device) >= lengths[:, None]
    values, indices = scores.masked_fill(past_the_end, -torch.inf).sort(descending=True, stable=True)
    return values[:, :top_k], indices[:, :top_k]
