"""The Triton top-p mask keeps every token of a peaked row.

Version: vLLM 0.26.0, 0.35.0. 0.26.0 was checked in Triton's interpreter, where the new kernel of 0.36.0
passes.
Expected: The first token has nearly all the mass, so a top-p of 0.5 keeps only that token.
Actual: All three tokens stay.

Cause: The top-p kernel shifts its softmax by the mean plus ten standard deviations, and not by the maximum.
For widely spread logits every term then underflows, the pivot becomes NaN, and the kernel skips the mask. On
a GPU, 0.35.0 takes this path only for a batch of over 64 rows.

Not known to be reached: it needs logits with a standard deviation of about 10 or more, in a batch of over 64
rows.
"""

import torch
from vllm.v1.sample.ops.topk_topp_triton import apply_top_k_top_p_triton

logits = torch.tensor([[0.0, -20.0, -30.0]], device="cuda").repeat(65, 1)
top_p = torch.full((65,), 0.5, device="cuda")
expected = [True, False, False]
actual = apply_top_k_top_p_triton(logits, None, top_p)[0].isfinite().tolist()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
