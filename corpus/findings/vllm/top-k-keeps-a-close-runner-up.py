"""The Triton top-k mask keeps more or fewer than k tokens.

Version: vLLM 0.26.0 to 0.35.0. The fallback is in 0.26.0, 0.29.0, 0.31.0, 0.33.0 and 0.35.0, which are the
releases examined. 0.36.0 has a new kernel, which passes in Triton's interpreter.
Expected: Each row keeps exactly k tokens.
Actual: The first three rows keep 2, 2 and 3 tokens for k = 1, and the last keeps 1 for k = 2.

Cause: The ternary search of `_topk_topp_kernel` gives up after 18 rounds, or when its range is under 1e-9. It
then pairs a midpoint that it never evaluated with the counts of another pivot. Close logits, a wide range, a
uniform row and ties at the least logit all lead there.

Reached by: a request with `top_k` whose logits at the cut are nearly equal, unless FlashInfer samples the
batch.
"""

import torch
from vllm.v1.sample.ops.topk_topp_triton import apply_top_k_top_p_triton

logits = torch.tensor([[1, 1 + 2**-23, -1e4], [10, 10.001, -1e9], [0, 0, 0], [1, 0, 0]], device="cuda")
top_k = torch.tensor([1, 1, 1, 2], device="cuda")
expected = top_k.tolist()
actual = apply_top_k_top_p_triton(logits, top_k, None).isfinite().sum(1).tolist()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
