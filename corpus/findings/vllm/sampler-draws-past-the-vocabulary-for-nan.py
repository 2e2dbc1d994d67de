"""`gumbel_sample` gives a token past the vocabulary for a row of NaN.

Version: vLLM 0.35.0.
Expected: Any token below 1,000.
Actual: Token 1,000.

Cause: `gumbel_sample` takes the argmax of a tile of 1,024 lanes, whose masked lanes hold -inf. No comparison
with NaN is true, so one of those lanes can win. The greedy path of `rejection_sample` does the same with
tiles of 8,192. Rows of 32,000, 128,256 and 151,936 NaNs gave valid tokens.

Not known to be reached: it needs NaN and a vocabulary under 1,024, such as a small audio codebook.
"""

import torch
from vllm.v1.worker.gpu.sample.gumbel import gumbel_sample

logits = torch.full((1, 1000), float("nan"), device="cuda")
zero = torch.zeros(1, dtype=torch.int64, device="cuda")
token = gumbel_sample(logits, zero, zero + 1.0, zero, zero, apply_temperature=False, is_drafting=False).item()
expected = "a valid token"
actual = "a valid token" if 0 <= token < 1000 else f"token {token}"

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
