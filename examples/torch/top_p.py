"""Nucleus filtering in torch. It names its output, so warpsift guards the memory around it.

warpsift check --target examples/torch/top_p.py
"""

import torch

import warpsift


@warpsift.target("sampler.filter", top_p_ties="lowest_index", top_p_edge="reach", capturable=True)
def nucleus(logits, top_p, out):
    ordered, order = logits.sort(descending=True, stable=True)
    probs = ordered.double().softmax(1)
    mass_ahead = probs.cumsum(1) - probs
    out.scatter_(1, order, ordered.masked_fill(mass_ahead >= top_p[:, None], -torch.inf))
