"""`grouped_topk` sends a token whose logits are all infinite to expert 0 in every slot.

The general kernel scores its groups with such logits, but takes none of them for a candidate, so every slot
keeps its first value. The kernels for other shapes give the experts 0 to k - 1.

vLLM 0.35.0 and 0.36.0. It takes several groups of more than 32 experts, and a gate that overflows. DeepSeek
V3's groups have exactly 32, so no known model reaches it.
"""

import torch
from vllm import _custom_ops as ops

logits = torch.full((1, 106), float("inf"), device="cuda")
_, ids = ops.grouped_topk(logits, 2, 2, 4, True, 2.5, torch.zeros(106, device="cuda"), 1)
assert len(set(ids[0].tolist())) == 4, ids.tolist()
