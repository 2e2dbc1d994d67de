"""`fused_topk_deepseek` gives wrong weights to experts with small scores, and 0 to those with tiny ones.

It computes the sigmoid as 0.5 tanh(x / 2) + 0.5, which cancels for a negative x. Its JIT builds with fast
math, which also makes that the approximate tanh of the hardware. It is in 0.6.18, and 0.7.8 has fixed it.

DeepSeek-V3 under SGLang runs this kernel. The error grows as the chosen logits fall, and is total below -18.
"""

import torch
from flashinfer.fused_moe import fused_topk_deepseek

logits = torch.tensor([[-23.0]], device="cuda")
bias = torch.zeros(1, device="cuda")
weights = torch.empty(len(logits), 1, device="cuda")
ids = torch.empty(len(logits), 1, dtype=torch.int32, device="cuda")
fused_topk_deepseek(logits, bias, 1, 1, 1, 1.0, weights, ids)
assert abs(weights.item() - 1) < 1e-3, weights.item()
