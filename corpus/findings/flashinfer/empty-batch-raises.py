"""A batch of no rows raises "invalid configuration argument".

The launchers ask for a grid of no blocks. The samplers, the chain, the softmax, the top-k functions and both
appends do so in 0.6.18 and 0.7.8, although 0.7.8's top-k returns early on its CUB path. The top-k mask and
renormalisation take an empty batch. The router of 0.6.18 ignores the error, so the next CUDA call gets it.

Any model reaches it if its engine does not skip a step without tokens, as on an idle data-parallel rank.
"""

import torch
from flashinfer.sampling import sampling_from_probs

try:
    tokens = sampling_from_probs(torch.empty(0, 8, device="cuda")).tolist()
except RuntimeError as error:
    tokens = error
assert tokens == [], tokens
