"""`top_k_mask_logits` fails to launch for some vocabularies.

Version: FlashInfer 0.6.18. 0.7.8 passes on a CPU emulator.
Expected: Five tokens stay.
Actual: The launch fails.

Cause: `top_k_mask_logits` fails to launch from 115,177 to 115,184 tokens in float32. The error stays with the
CUDA runtime and also hits the next call.

Not known to be reached: it needs a vocabulary of 115,177 to 115,184 tokens.
"""

import torch
from flashinfer.sampling import top_k_mask_logits

logits = torch.linspace(0, 10, 115182, device="cuda")[None]
expected = 5
try:
    actual = top_k_mask_logits(logits, 5).isfinite().sum().item()
except RuntimeError as error:
    actual = error

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
