"""A warpsift target for sampler.logprobs. Put your own code in it, then run:

    warpsift check --target THIS_FILE.py

`warpsift list --op sampler.logprobs` lists the arguments and rules.
"""

import torch

import warpsift


@warpsift.target(
    "sampler.logprobs",
    dtypes=["float32", "float16", "bfloat16"],
    returns=["log_probs", "ranks", "top_ids", "top_log_probs"],
)
def logprobs(logits, tokens, top_n):
    """Gives the log-prob and the rank of each row's token, and the row's `top_n` most likely tokens."""
    every = torch.log_softmax(logits.float(), dim=-1)
    chosen = every.gather(1, tokens.long()[:, None])
    top = every.topk(top_n)
    return chosen[:, 0], (every >= chosen).sum(-1), top.indices, top.values
