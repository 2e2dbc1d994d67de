"""`fused_topk_deepseek` never chooses an expert past the eighth group.

Version: FlashInfer 0.6.18, 0.7.8.
Expected: Token i prefers expert i, so the ids are 0 to 31.
Actual: Tokens 16 to 31 get expert 0.

Cause: The router's manual and checks allow 32 groups. But one warp scores each group and a block has eight
warps, so the kernel reads the scores of later groups from past the end of their array in shared memory.

Not known to be reached: SGLang 0.5.23 would send it a model with over 8 groups, but DeepSeek V3 has exactly
8.
"""

import torch
from flashinfer.fused_moe import fused_topk_deepseek

logits = torch.eye(32, device="cuda") * 5
bias = torch.zeros(32, device="cuda")
weights = torch.empty(len(logits), 1, device="cuda")
ids = torch.empty(len(logits), 1, dtype=torch.int32, device="cuda")
fused_topk_deepseek(logits, bias, 16, 1, 1, 1.0, weights, ids)
expected = list(range(32))
actual = ids.flatten().tolist()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
