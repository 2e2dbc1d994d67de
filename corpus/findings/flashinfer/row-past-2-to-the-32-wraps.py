"""A sampler draws from the wrong row if its own begins 2^32 elements or more into the tensor.

The kernels compute `row_idx * d` in 32 bits. It is in 0.6.18 and 0.7.8, except in the cluster kernels that
0.7.8 uses on sm_90 for top-k and top-p over long rows.

It takes 16 GiB of probabilities, such as 16,385 rows of 262,144 tokens. Decoding batches are far smaller.
"""

import torch
from flashinfer.sampling import sampling_from_probs

probs = torch.zeros(2**14 + 1, 2**18, device="cuda")
probs[0, 3] = probs[-1, 7] = 1
token = sampling_from_probs(probs, torch.tensor([2**14], dtype=torch.int32, device="cuda")).item()
assert token == 7, token
