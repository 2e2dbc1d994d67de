"""`topk_sigmoid` gives infinite weights for tiny scores.

Version: vLLM 0.35.0, 0.36.0.
Expected: The weights are finite.
Actual: Both weights are infinite.

Cause: The router divides the scaling factor by the sum of the chosen scores first. If that sum is subnormal,
the quotient overflows.

Not known to be reached: it needs chosen logits near -88.
"""

import torch
from vllm import _custom_ops as ops

logits = torch.full((1, 16), -88.0, device="cuda")
weights = torch.empty(1, 2, device="cuda")
ids, sources = torch.empty(2, 1, 2, dtype=torch.int32, device="cuda")
ops.topk_sigmoid(weights, ids, sources, logits, True, None, 16.0)
expected = "finite weights"
actual = "finite weights" if weights.isfinite().all() else weights.tolist()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
