"""`moe_fused_mul_sum` looks the id -1 up in its expert map.

Version: vLLM 0.26.0. 0.35.0 has fixed it.
Expected: Only the first of two rows belongs to an expert, so the sum is 1.
Actual: The sum is 2.

Cause: The kernel reads the memory before the expert map. Whatever lies there decides whether it adds a row
that no expert wrote.

Reached by: expert parallelism with a dispatcher that marks other ranks' experts with -1.
"""

import torch
from vllm.model_executor.layers.fused_moe.moe_fused_mul_sum import moe_fused_mul_sum

rows, weights = torch.ones(1, 2, 16, device="cuda"), torch.ones(1, 2, device="cuda")
ids = torch.tensor([[0, -1]], dtype=torch.int32, device="cuda")
# The map has one expert. The 7 is the memory before it.
expert_map = torch.tensor([7, 0], dtype=torch.int32, device="cuda")[1:]
expected = 1
actual = moe_fused_mul_sum(rows, weights, None, ids, expert_map)[0, 0].item()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
