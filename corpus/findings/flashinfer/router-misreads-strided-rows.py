"""`fused_topk_deepseek` reads logits whose rows are not contiguous as if they were.

Neither its manual nor its checks mention strides, and the kernel ignores them. It is in 0.6.18. 0.7.8 refuses
such a tensor.

It takes logits that are a slice of a wider tensor, as from a gate that is fused with another projection.
"""

import torch
from flashinfer.fused_moe import fused_topk_deepseek

logits = torch.tensor([[1.0, 0.0, 9.0], [0.0, 1.0, 9.0]], device="cuda")[:, :2]
bias = torch.zeros(2, device="cuda")
weights = torch.empty(len(logits), 1, device="cuda")
ids = torch.empty(len(logits), 1, dtype=torch.int32, device="cuda")
try:
    fused_topk_deepseek(logits, bias, 1, 1, 1, 1.0, weights, ids)
except ValueError:
    fused_topk_deepseek(logits.contiguous(), bias, 1, 1, 1, 1.0, weights, ids)
assert ids.flatten().tolist() == [0, 1], ids.flatten().tolist()
