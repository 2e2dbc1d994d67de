"""A warpsift target for sampler.filter. Put your own code in it, then run:

    warpsift check --target THIS_FILE.py

docs/ops/sampler.md lists the arguments and rules.
"""

import torch

import warpsift


# Each parameter is a feature that gets tested. Others are temperature, top_p, min_p and real_rows.
@warpsift.target("sampler.filter", top_k_ties="keep_all", dtypes=["float32", "float16", "bfloat16"])
def mask(logits, top_k):
    """Takes logits [rows, vocab] and top_k [rows]. Returns the logits with the dropped ones at -inf."""
    kth = logits.sort(descending=True).values.gather(1, top_k.long()[:, None] - 1)
    return logits.masked_fill(logits < kth, -torch.inf)
