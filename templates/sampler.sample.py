"""A warpsift target for sampler.sample. Put your own code in it, then run:

    warpsift check --target THIS_FILE.py

docs/ops/sampler.md lists the arguments and rules.
"""

import torch

import warpsift


# Each parameter is a feature that gets tested. Others are top_p, min_p, indices and real_rows.
@warpsift.target("sampler.sample", top_k_ties="keep_all", scalars=["seed"], returns=["tokens", "log_probs"])
def sample(logits, temperature, top_k, seed):
    """Takes logits [rows, vocab], and a temperature and a top_k for each row. Draws a token from each row."""
    kth = logits.sort(descending=True).values.gather(1, top_k.long()[:, None] - 1)
    kept = logits.masked_fill(logits < kth, -torch.inf).double()
    log_probs = (kept / temperature[:, None]).log_softmax(1)
    generator = torch.Generator(logits.device).manual_seed(seed)
    return torch.multinomial(log_probs.exp(), 1, generator=generator)[:, 0], log_probs
