"""top_p_renorm_probs_triton gives a row of zeros when top_p is tiny.

The kernel looks for the smallest probability at which the mass from below reaches 1 - top_p. If rounding
leaves the row's whole mass short of that, the search ends at the probability 1, and no token is kept.

SGLang 1.0.1, on AMD GPUs, where speculative decoding calls it. A request reaches it with a top_p near 1e-7,
which some clients send to ask for greedy decoding.
"""

import torch
from sglang.kernels.ops.sampling.renorm_triton import top_p_renorm_probs_triton

probs = torch.tensor([[0.5, 0.25, 0.25 - 2**-24]], device="cuda")
kept = top_p_renorm_probs_triton(probs, 1e-8)
assert kept.tolist() == [[1, 0, 0]], kept.tolist()
