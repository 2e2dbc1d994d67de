"""`topk_softmax` and `topk_sigmoid` fault on logits that are not aligned to 16 bytes.

Version: vLLM 0.35.0.
Expected: Equal logits give experts 0 and 1.
Actual: The GPU reports a misaligned address.

Cause: The launcher chooses the fused kernel from the number of experts and the stride, and never checks the
address.

Not reached in practice: the engine passes the output of a matrix product, which is aligned.
"""

import torch
from vllm import _custom_ops as ops

logits = torch.zeros(9, device="cuda")[1:].view(1, 8)
weights = torch.empty(1, 2, device="cuda")
ids, sources = torch.empty(2, 1, 2, dtype=torch.int32, device="cuda")
expected = [[0, 1]]
try:
    ops.topk_softmax(weights, ids, sources, logits)
    actual = ids.tolist()
except RuntimeError as error:
    actual = error

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
