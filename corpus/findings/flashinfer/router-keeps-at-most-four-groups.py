"""`fused_topk_deepseek` chooses among the best four groups, however many it is told to keep.

Its manual and its checks admit any `topk_group` whose groups hold at most 128 experts, but the kernel has
room for `MaxNumTopGroups`, which is 4. It is in 0.6.18 and 0.7.8.

DeepSeek-V3 keeps exactly 4 groups. SGLang sends a model that keeps more, such as 8 groups of 16, to this
kernel.
"""

import torch
from flashinfer.fused_moe import fused_topk_deepseek

# The best expert is in the fifth best group.
bias = torch.tensor([0, 0, 0, 0, 0, 0, 0, 0, 1, -2, -3, -3, -3, -3, -3, -3.0], device="cuda")
logits = torch.zeros(1, 16, device="cuda")
weights = torch.empty(len(logits), 1, device="cuda")
ids = torch.empty(len(logits), 1, dtype=torch.int32, device="cuda")
fused_topk_deepseek(logits, bias, 8, 5, 1, 1.0, weights, ids)
assert ids.item() == 8, ids.item()
