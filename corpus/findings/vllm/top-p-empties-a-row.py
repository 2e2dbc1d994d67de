"""The Triton top-k and top-p mask removes every token for a tiny p.

Version: vLLM 0.26.0, 0.35.0. 0.26.0 was checked in Triton's interpreter, where the new kernel of 0.36.0
passes.
Expected: The most likely token stays.
Actual: The whole row becomes -inf.

Cause: The kernel subtracts p from the mass above its pivot to find how many tokens at the cut to drop. A tiny
p vanishes in that subtraction, so it drops them all.

Reached by: a request with `top_k` and a `top_p` near 10^-8, unless FlashInfer samples the batch.
"""

import torch
from vllm.v1.sample.ops.topk_topp_triton import apply_top_k_top_p_triton

logits = torch.tensor([[3.0, 2.0, 1.0, 0.0]], device="cuda")
top_k, top_p = torch.tensor([3], device="cuda"), torch.tensor([1e-8], device="cuda")
expected = [True, False, False, False]
actual = apply_top_k_top_p_triton(logits, top_k, top_p)[0].isfinite().tolist()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
