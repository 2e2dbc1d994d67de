"""The Triton top-p mask drops the least likely token although p needs it.

Version: vLLM 0.26.0, 0.35.0. 0.26.0 was checked in Triton's interpreter, where the new kernel of 0.36.0
passes.
Expected: The first token has a mass of 0.73, so a top-p of 0.9 keeps both tokens.
Actual: Only the first token stays.

Cause: The top-p search tries no pivot below the least probability, so the mass that stays is short of p. On a
GPU, 0.35.0 takes this path only for a batch of over 64 rows.

Reached by: `top_p` on a row with few unmasked tokens, in a batch of over 64 rows that FlashInfer does not
sample.
"""

import torch
from vllm.v1.sample.ops.topk_topp_triton import apply_top_k_top_p_triton

logits = torch.tensor([[1.0, 0.0]], device="cuda").repeat(65, 1)
top_p = torch.full((65,), 0.9, device="cuda")
expected = [True, True]
actual = apply_top_k_top_p_triton(logits, None, top_p)[0].isfinite().tolist()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
