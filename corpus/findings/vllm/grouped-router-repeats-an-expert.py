"""`grouped_topk` gives expert 0 in every slot for infinite logits.

Version: vLLM 0.35.0, 0.36.0.
Expected: The token gets four distinct experts.
Actual: It gets expert 0 four times.

Cause: The general kernel scores its groups with infinite logits, but takes none of them as a candidate, so
every slot keeps its first value. The kernels for other shapes give the experts 0 to k - 1.

Not known to be reached: it needs groups of over 32 experts, and DeepSeek V3's have exactly 32.
"""

import torch
from vllm import _custom_ops as ops

logits = torch.full((1, 106), float("inf"), device="cuda")
_, ids = ops.grouped_topk(logits, 2, 2, 4, True, 2.5, torch.zeros(106, device="cuda"), 1)
expected = "4 distinct experts"
actual = f"{len(set(ids[0].tolist()))} distinct experts"

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
