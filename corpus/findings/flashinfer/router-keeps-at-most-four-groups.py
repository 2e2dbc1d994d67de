"""`fused_topk_deepseek` keeps at most four groups.

Version: FlashInfer 0.6.18, 0.7.8.
Expected: With five groups kept, the best expert is number 8.
Actual: The router chooses expert 0.

Cause: The router's manual and checks allow any `topk_group` whose groups hold at most 128 experts, but the
kernel has room for `MaxNumTopGroups`, which is 4.

Not known to be reached: SGLang 0.5.23 would send it a model that keeps over 4 groups, but DeepSeek V3 keeps
exactly 4.
"""

import torch
from flashinfer.fused_moe import fused_topk_deepseek

# The best expert is in the fifth best group.
bias = torch.tensor([0, 0, 0, 0, 0, 0, 0, 0, 1, -2, -3, -3, -3, -3, -3, -3.0], device="cuda")
logits = torch.zeros(1, 16, device="cuda")
weights = torch.empty(len(logits), 1, device="cuda")
ids = torch.empty(len(logits), 1, dtype=torch.int32, device="cuda")
fused_topk_deepseek(logits, bias, 8, 5, 1, 1.0, weights, ids)
expected = 8
actual = ids.item()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
