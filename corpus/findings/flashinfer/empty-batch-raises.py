"""Most functions raise on an empty batch.

Version: FlashInfer 0.6.18, 0.7.8. The top-k of 0.7.8 returns early on its CUB path.
Expected: A batch of no rows gives no tokens.
Actual: The launch fails, and the call raises.

Cause: The launchers ask for a grid of no blocks. That holds for the samplers, the chain, the softmax, the
top-k functions, both appends, the norms and the rotary embedding. The top-k mask and renormalisation accept
an empty batch. The router of 0.6.18 ignores the error, so the next CUDA call gets it.

Not known to be reached: it needs an engine that does not skip an empty step.
"""

import torch
from flashinfer.sampling import sampling_from_probs

expected = []
try:
    actual = sampling_from_probs(torch.empty(0, 8, device="cuda")).tolist()
except RuntimeError as error:
    actual = error

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
