"""`min_p_sampling_from_probs` draws a token of probability 0 when its uniform is exactly 1.

No running sum then exceeds the goal, and the kernel falls back on the last token that reaches its threshold.
With a min-p of 0, every token does. It is in 0.6.18.

Any model reaches it about once in 2^24 draws, if a row without min-p shares a batch with one that has it, as
in SGLang. The token may be one that top-k or a grammar has ruled out.
"""

import torch
from flashinfer.sampling import min_p_sampling_from_probs

probs = torch.tensor([[1.0, 0.0]], device="cuda")
token = min_p_sampling_from_probs(probs, 0.0, seed=16390493, offset=0).item()
assert token == 0, token
