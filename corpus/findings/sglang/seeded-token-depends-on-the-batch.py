"""A seeded request gets another token beside a request with top-k, top-p or min-p.

Version: SGLang 0.5.23, 1.0.1.
Expected: Under deterministic inference, a seed gives the same token whatever else is in the batch.
Actual: Most seeds give another token.

Cause: The sampler calls `sampling_from_probs_torch` if no row of the batch is truncated, and
`top_k_top_p_min_p_sampling_from_probs_torch` if any is. The first hashes its noise from the token's id, and
the second from the token's rank after a sort.

Reached by: `--enable-deterministic-inference` with mixed sampling settings.
"""

import torch
from sglang.srt.layers.sampler import sampling_from_probs_torch, top_k_top_p_min_p_sampling_from_probs_torch

probs = torch.tensor([[0.1, 0.2, 0.3, 0.4]], device="cuda").repeat(64, 1)
seeds = torch.arange(64, device="cuda")
positions = torch.zeros_like(seeds)
no_top_k, no_top_p = torch.full_like(seeds, 1 << 30), torch.ones(64, device="cuda")
alone = sampling_from_probs_torch(probs, seeds, positions)
beside_a_truncated_row = top_k_top_p_min_p_sampling_from_probs_torch(
    probs, no_top_k, no_top_p, 0 * no_top_p, False, seeds, positions
)
changed = int((alone != beside_a_truncated_row).sum())
expected = "0 of 64 tokens change"
actual = f"{changed} of 64 tokens change"

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
