"""`min_p_sampling_from_probs` draws a token of probability 0.

Version: FlashInfer 0.6.18, 0.7.8. 0.7.8 was checked on a CPU emulator only.
Expected: A row of [1, 0] gives token 0 for every seed.
Actual: It gives token 1 for a seed whose uniform is exactly 1.

Cause: When the uniform is exactly 1, no running sum exceeds it, and the min-p kernel falls back on the last
token that reaches its threshold. With a min-p of 0, every token does. The result may be a token that top-k or
a grammar has ruled out.

Reached by: in SGLang, about once in 2^24 draws, for a row without min-p in a batch that uses min-p.
"""

import torch
from flashinfer.sampling import min_p_sampling_from_probs

probs = torch.tensor([[1.0, 0.0]], device="cuda")
expected = 0
actual = min_p_sampling_from_probs(probs, 0.0, seed=16390493, offset=0).item()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
