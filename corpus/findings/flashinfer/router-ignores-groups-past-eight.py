"""`fused_topk_deepseek` never chooses an expert from the ninth group on.

Its manual and its checks admit 32 groups. But a warp scores each group and the block has eight, so the kernel
reads the scores of later groups from past the end of their array in shared memory. It is in 0.6.18 and 0.7.8.

DeepSeek-V3 has exactly 8 groups. SGLang sends a model with more to this kernel, if it has at most 256
experts.
"""

import torch
from flashinfer.fused_moe import fused_topk_deepseek

logits = torch.eye(32, device="cuda") * 5
bias = torch.zeros(32, device="cuda")
weights = torch.empty(len(logits), 1, device="cuda")
ids = torch.empty(len(logits), 1, dtype=torch.int32, device="cuda")
fused_topk_deepseek(logits, bias, 16, 1, 1, 1.0, weights, ids)
assert ids.flatten().tolist() == list(range(32)), ids.flatten().tolist()
