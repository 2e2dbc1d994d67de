"""A sampler draws from the wrong row past 2^32 elements.

Version: FlashInfer 0.6.18, 0.7.8. The cluster kernels that 0.7.8 uses on sm_90 for top-k and top-p over long
rows are correct.
Expected: The last row has all its mass on token 7.
Actual: The sampler gives token 3, from row 0.

Cause: The sampling kernels compute `row_idx * d` in 32 bits.

Not reached in practice: it needs 16 GiB of probabilities in one batch.

This script needs 17 GiB of GPU memory.
"""

import torch
from flashinfer.sampling import sampling_from_probs

probs = torch.zeros(2**14 + 1, 2**18, device="cuda")
probs[0, 3] = probs[-1, 7] = 1
expected = 7
actual = sampling_from_probs(probs, torch.tensor([2**14], dtype=torch.int32, device="cuda")).item()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
