"""`grouped_topk` overruns shared memory with more than 8 groups.

Version: vLLM 0.35.0.
Expected: Token i prefers expert i, so it gets that expert.
Actual: Tokens that prefer an expert past the eighth group get another one.

Cause: The kernel for few experts has room for 8 group scores in `smemGroupScores`, and the launcher sends it
up to 32 groups.

Not known to be reached: it needs over 8 groups, and DeepSeek V3 has exactly 8.
"""

import torch
from vllm import _custom_ops as ops

experts, groups, kept_groups, top_k = 72, 9, 3, 4
logits, bias = 5 * torch.eye(experts, device="cuda"), torch.zeros(experts, device="cuda")
_, ids = ops.grouped_topk(logits, groups, kept_groups, top_k, False, 1.0, bias, 1)
expected = list(range(experts))
actual = ids[:, 0].tolist()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
