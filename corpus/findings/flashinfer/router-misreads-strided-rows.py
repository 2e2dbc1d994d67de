"""`fused_topk_deepseek` misreads logits whose rows are strided.

Version: FlashInfer 0.6.18. 0.7.8 refuses such a tensor.
Expected: The two tokens get experts 0 and 1, or the call refuses the tensor.
Actual: Both tokens get expert 0.

Cause: The router's kernel ignores strides, and neither its manual nor its checks mention them.

Not known to be reached: it needs a gate that is fused with another projection.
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
expected = [0, 1]
actual = ids.flatten().tolist()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
