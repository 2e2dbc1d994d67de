"""The in-place rotary embedding races for heads of 96 elements.

Version: FlashInfer 0.6.18. 0.7.8 passes.
Expected: The in-place call gives the same values as the call that copies.
Actual: Some tokens differ, depending on the GPU's scheduling.

Cause: In the rotary kernel, a thread reads its partner's 16 elements and then overwrites its own, with no
barrier between. For a head size other than 64, 128, 256 or 512, a block is `rotary_dim / 16` threads wide.
With a width of 6, two of its 21 tokens have threads in two warps, and one warp may read what the other has
already rotated.

Not known to be reached: Phi-3-mini has such heads, but vLLM and SGLang rotate them with other kernels.

The race is in global memory, which no tool of compute-sanitizer checks, and it need not show in every run.
"""

import torch
from flashinfer import apply_rope_with_cos_sin_cache, apply_rope_with_cos_sin_cache_inplace

tokens, heads, head_size = 8192, 32, 96
torch.manual_seed(0)
angles = torch.rand(tokens, head_size // 2, device="cuda") * 6.28
table = torch.cat([angles.cos(), angles.sin()], dim=1)
positions = torch.arange(tokens, device="cuda")
query = torch.randn(tokens, heads * head_size, dtype=torch.float16, device="cuda")
copied, _ = apply_rope_with_cos_sin_cache(positions, query, query, head_size, table)
wrong = 0
for _ in range(200):
    rotated, key = query.clone(), query.clone()
    apply_rope_with_cos_sin_cache_inplace(positions, rotated, key, head_size, table)
    wrong += (rotated != copied).any(dim=1).sum().item()
expected = "0 tokens differ"
actual = f"{wrong} tokens differ"

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
