"""`top_k_renorm_probs` fails to launch for some vocabularies.

Version: FlashInfer 0.6.18. 0.7.8 has fixed it.
Expected: Five tokens stay.
Actual: The call raises "invalid argument".

Cause: The launcher of `top_k_renorm_probs` fills shared memory with the row and leaves no room for the
kernel's own. It fails from 57,509 to 57,592 tokens in float32, and from 115,017 to 115,184 in bfloat16.
`top_k_top_p_sampling_from_probs` calls it and fails too.

Not known to be reached: it needs a vocabulary of 57,509 to 57,592 tokens.
"""

import torch
from flashinfer.sampling import top_k_renorm_probs

probs = torch.linspace(0, 10, 57592, device="cuda")[None].softmax(1)
expected = 5
try:
    actual = top_k_renorm_probs(probs, 5).count_nonzero().item()
except RuntimeError as error:
    actual = error

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
