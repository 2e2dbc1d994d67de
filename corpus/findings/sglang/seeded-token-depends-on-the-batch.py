"""Under deterministic inference, a seeded request gets another token when a neighbour is truncated.

Sampler calls the first function below if no row of the batch is truncated, and the second if any is. The
first hashes its noise from the token's id, and the second from the token's rank after a sort.

SGLang 0.5.23 and 1.0.1. Any model reaches it, with --enable-deterministic-inference and mixed sampling
settings.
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
assert changed == 0, f"{changed} of 64 seeds give another token"
