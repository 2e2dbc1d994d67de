"""`topk_softmax` and `topk_sigmoid` repeat an expert when the biased scores are below -1.

Version: vLLM 0.35.0, 0.36.0. 0.36.0 gives all routers of up to 512 experts to the fused kernel, so it needs a
lower bias than this script has.
Expected: The two experts with the highest bias are 159 and 158.
Actual: Expert 0 is chosen twice.

Cause: The general kernel starts each round from a key of -1, which is below any probability but not below a
biased one. It serves strided logits, and the numbers of experts that have no fused kernel, such as 60, 160
and 288. The fused kernel marks a chosen expert with -10,000, and repeats an expert below that.

Not known to be reached: it needs ungrouped routing and a bias below -1 for nearly all experts.
"""

import torch
from vllm import _custom_ops as ops

logits, bias = torch.zeros(1, 160, device="cuda"), torch.linspace(-3, -2, 160, device="cuda")
weights = torch.empty(1, 2, device="cuda")
ids, sources = torch.empty(2, 1, 2, dtype=torch.int32, device="cuda")
ops.topk_sigmoid(weights, ids, sources, logits, False, bias)
expected = [[159, 158]]
actual = ids.tolist()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
