"""Without groups and with over 128 experts, `fused_topk_deepseek` may choose what shared memory held before.

Three warps each write their best `topk` experts to eight slots, and the last step ranks all 24 slots. The id
that wins is then used as an index. It is in 0.6.18, and 0.7.8 has fixed it.

Its checks admit only a `topk` of 1 without groups, which no large model that was examined has.
"""

import torch
from flashinfer.fused_moe import fused_topk_deepseek

logits = torch.zeros(4096, 129, device="cuda")
bias = torch.full((129,), -2.0, device="cuda")
bias[5] = -1  # Every key is negative, so even a slot that holds zeros wins.
weights = torch.empty(len(logits), 1, device="cuda")
ids = torch.empty(len(logits), 1, dtype=torch.int32, device="cuda")
try:
    fused_topk_deepseek(logits, bias, 1, 1, 1, 1.0, weights, ids)
    chosen = ids.unique().tolist()
except RuntimeError as error:
    chosen = error
assert chosen == [5], chosen
