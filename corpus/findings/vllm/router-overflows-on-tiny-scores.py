"""`topk_sigmoid` gives weights that are not finite when the chosen scores add up to a subnormal number.

It divides the scaling factor by that sum first, and multiplies each score by the quotient, which has
overflowed.

vLLM 0.35.0 and 0.36.0. It takes chosen logits near -88 under renormalisation, which no working model is known
to give.
"""

import torch
from vllm import _custom_ops as ops

logits = torch.full((1, 16), -88.0, device="cuda")
weights = torch.empty(1, 2, device="cuda")
ids, sources = torch.empty(2, 1, 2, dtype=torch.int32, device="cuda")
ops.topk_sigmoid(weights, ids, sources, logits, True, None, 16.0)
assert weights.isfinite().all(), weights.tolist()
