"""`top_p_renorm_probs_triton` gives a row of zeros for a tiny p.

Version: SGLang 1.0.1.
Expected: The most likely token gets all the mass.
Actual: Every token gets 0.

Cause: The kernel looks for the least probability at which the mass from below reaches 1 - p. If rounding
leaves the row's whole mass short of that, the search ends at the probability 1 and no token is kept.

Reached by: speculative decoding on AMD GPUs, with a `top_p` near 10^-7.
"""

import torch
from sglang.kernels.ops.sampling.renorm_triton import top_p_renorm_probs_triton

probs = torch.tensor([[0.5, 0.25, 0.25 - 2**-24]], device="cuda")
expected = [[1, 0, 0]]
actual = top_p_renorm_probs_triton(probs, 1e-8).tolist()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
