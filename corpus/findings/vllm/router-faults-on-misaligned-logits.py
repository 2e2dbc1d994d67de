"""`topk_softmax` and `topk_sigmoid` make the GPU fault on contiguous logits that are not aligned to 16 bytes.

The launcher chooses the fused kernel from the number of experts and the stride, and never checks the address.

vLLM 0.35.0. It takes a view into a flat buffer. The engine passes the output of a matrix product, which is
aligned.
"""

import torch
from vllm import _custom_ops as ops

logits = torch.zeros(9, device="cuda")[1:].view(1, 8)
weights = torch.empty(1, 2, device="cuda")
ids, sources = torch.empty(2, 1, 2, dtype=torch.int32, device="cuda")
ops.topk_softmax(weights, ids, sources, logits)
assert ids.tolist() == [[0, 1]]
