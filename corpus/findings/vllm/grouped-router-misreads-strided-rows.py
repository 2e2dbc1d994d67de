"""`grouped_topk` misreads logits whose rows are strided.

Version: vLLM 0.35.0, 0.36.0.
Expected: The two tokens get experts 0 and 1.
Actual: The second token gets expert 5.

Cause: `grouped_topk` neither takes a stride nor checks one. `topk_softmax` does take one, because Inductor
may pad the rows of the gate's output, as from 60 experts to 64.

Not known to be reached: it needs a grouped router with padded logits, and DeepSeek V3's 256 experts need no
padding.
"""

import torch
from vllm import _custom_ops as ops

logits = torch.eye(2, 64, device="cuda")[:, :60]
_, ids = ops.grouped_topk(logits, 1, 1, 1, False, 1.0, torch.zeros(60, device="cuda"), 1)
expected = [[0], [1]]
actual = ids.tolist()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
