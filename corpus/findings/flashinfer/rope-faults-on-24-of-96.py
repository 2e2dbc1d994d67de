"""The rotary embedding makes the GPU fault if it rotates 24 of a head's 96 elements, as in GPT-NeoX-20B.

Its kernels load 8 or 16 elements at a time from each half of the rotated part, and nothing checks that a half
is a multiple of that. It also reads past its tensors, and blocks overwrite each other.
It is in 0.6.18.
"""

import torch
from flashinfer import apply_rope_with_cos_sin_cache_inplace

no_turn = torch.tensor([[1.0] * 12 + [0.0] * 12], device="cuda")
query, key = torch.ones(2, 1, 96, dtype=torch.float16, device="cuda")
try:
    apply_rope_with_cos_sin_cache_inplace(torch.tensor([0], device="cuda"), query, key, 96, no_turn)
    rotated = query.tolist()
except RuntimeError as error:
    rotated = error
assert rotated == [[1.0] * 96], rotated
