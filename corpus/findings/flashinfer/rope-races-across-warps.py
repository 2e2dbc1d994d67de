"""The in-place rotary embedding races when a head of 96 elements straddles two warps.

A thread reads its partner's 16 elements and then overwrites its own, with no barrier between. For a head size
other than 64, 128, 256 or 512, a block is rotary_dim / 16 threads wide. With 6, two of its 21 tokens have
threads in two warps, and one warp may read what the other has already rotated. It is in 0.6.18.

Phi-3-mini has heads of 96 elements. Whether a run shows the race depends on the GPU's scheduling.
"""

import torch
from flashinfer import apply_rope_with_cos_sin_cache, apply_rope_with_cos_sin_cache_inplace

tokens, heads, head_size = 8192, 32, 96
torch.manual_seed(0)
angles = torch.rand(tokens, head_size // 2, device="cuda") * 6.28
table = torch.cat([angles.cos(), angles.sin()], dim=1)
positions = torch.arange(tokens, device="cuda")
query = torch.randn(tokens, heads * head_size, dtype=torch.float16, device="cuda")
expected, _ = apply_rope_with_cos_sin_cache(positions, query, query, head_size, table)
for _ in range(200):
    rotated, key = query.clone(), query.clone()
    apply_rope_with_cos_sin_cache_inplace(positions, rotated, key, head_size, table)
    assert torch.equal(rotated, expected), f"{(rotated != expected).any(dim=1).sum()} tokens differ"
