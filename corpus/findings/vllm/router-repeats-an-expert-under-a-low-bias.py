"""`topk_softmax` and `topk_sigmoid` give expert 0 in place of any expert whose score plus bias is below -1.

The general kernel starts each round from a key of -1, which is below any probability but not below a biased
one. It serves strided logits, and the numbers of experts that have no fused kernel, such as 60, 160 and 288.
The fused kernel marks a chosen expert with -10,000, and repeats one below that. 0.36.0 gives it all routers
of up to 512 experts.

vLLM 0.35.0. It takes such a model with ungrouped routing, and a bias below -1 for nearly all of its experts.
"""

import torch
from vllm import _custom_ops as ops

logits, bias = torch.zeros(1, 160, device="cuda"), torch.linspace(-3, -2, 160, device="cuda")
weights = torch.empty(1, 2, device="cuda")
ids, sources = torch.empty(2, 1, 2, dtype=torch.int32, device="cuda")
ops.topk_sigmoid(weights, ids, sources, logits, False, bias)
assert ids.tolist() == [[159, 158]], ids.tolist()
