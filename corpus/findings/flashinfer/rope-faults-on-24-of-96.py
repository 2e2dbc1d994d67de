"""The rotary embedding faults when it rotates 24 of a head's 96 elements.

Version: FlashInfer 0.6.18. 0.7.8 passes.
Expected: A rotation by the angle 0 leaves a query of ones unchanged.
Actual: The GPU faults.

Cause: The rotary kernels load 8 or 16 elements at a time from each half of the rotated part, and nothing
checks that a half is a multiple of that. They also read past their tensors, and blocks overwrite each other.

Not known to be reached: GPT-NeoX-20B has such heads, but vLLM and SGLang rotate them with other kernels.
"""

import torch
from flashinfer import apply_rope_with_cos_sin_cache_inplace

no_turn = torch.tensor([[1.0] * 12 + [0.0] * 12], device="cuda")
query, key = torch.ones(2, 1, 96, dtype=torch.float16, device="cuda")
expected = [1.0]
try:
    apply_rope_with_cos_sin_cache_inplace(torch.tensor([0], device="cuda"), query, key, 96, no_turn)
    actual = query.unique().tolist()
except RuntimeError as error:
    actual = error

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
