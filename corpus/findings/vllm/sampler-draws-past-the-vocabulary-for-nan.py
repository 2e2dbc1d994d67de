"""`gumbel_sample` gives a token outside the vocabulary for a row of NaN.

It takes the argmax of a tile of 1,024 lanes, and the masked lanes hold -inf. No comparison with NaN is true,
so one of those can win. The greedy path of `rejection_sample` does the same with tiles of 8,192.

vLLM 0.35.0. It takes a vocabulary that ends inside the first tile, such as a small audio codebook. Rows of
32,000, 128,256 and 151,936 NaNs gave valid tokens.
"""

import torch
from vllm.v1.worker.gpu.sample.gumbel import gumbel_sample

logits = torch.full((1, 1000), float("nan"), device="cuda")
zero = torch.zeros(1, dtype=torch.int64, device="cuda")
token = gumbel_sample(logits, zero, zero + 1.0, zero, zero, apply_temperature=False, is_drafting=False).item()
assert token < 1000, token
