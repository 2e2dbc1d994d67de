"""`fused_topk_deepseek` chooses an expert from unset shared memory.

Version: FlashInfer 0.6.18. 0.7.8 has fixed it.
Expected: Every token gets expert 5.
Actual: Tokens get whatever id shared memory held before, such as 0.

Cause: Without groups and with over 128 experts, three warps each write their best `topk` experts to eight
slots, and the last step ranks all 24 slots. The id that wins is then used as an index.

Not known to be reached: it needs a model that chooses 1 of over 128 experts, without groups.
"""

import torch
from flashinfer.fused_moe import fused_topk_deepseek

logits = torch.zeros(4096, 129, device="cuda")
bias = torch.full((129,), -2.0, device="cuda")
bias[5] = -1  # Every key is negative, so even a slot that holds zeros wins.
weights = torch.empty(len(logits), 1, device="cuda")
ids = torch.empty(len(logits), 1, dtype=torch.int32, device="cuda")
expected = [5]
try:
    fused_topk_deepseek(logits, bias, 1, 1, 1, 1.0, weights, ids)
    actual = ids.unique().tolist()
except RuntimeError as error:
    actual = error

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
