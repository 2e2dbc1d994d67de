"""`fused_topk_deepseek` gives wrong weights to experts with small scores.

Version: FlashInfer 0.6.18. 0.7.8 has fixed it.
Expected: The only expert gets the weight 1.
Actual: It gets the weight 0.

Cause: The router computes the sigmoid as 0.5 tanh(x / 2) + 0.5, which cancels for a negative x. Its JIT
builds with fast math, which also selects the hardware's approximate tanh. The error grows as the chosen
logits fall, and is total below -18.

Reached by: DeepSeek V3 in SGLang 0.5.23.
"""

import torch
from flashinfer.fused_moe import fused_topk_deepseek

logits = torch.tensor([[-23.0]], device="cuda")
bias = torch.zeros(1, device="cuda")
weights = torch.empty(len(logits), 1, device="cuda")
ids = torch.empty(len(logits), 1, dtype=torch.int32, device="cuda")
fused_topk_deepseek(logits, bias, 1, 1, 1, 1.0, weights, ids)
expected = 1.0
actual = round(weights.item(), 3)

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
