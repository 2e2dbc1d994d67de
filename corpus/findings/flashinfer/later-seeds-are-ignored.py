"""The samplers read only the first of a tensor of seeds.

Version: FlashInfer 0.6.18. 0.7.8 passes on a CPU emulator.
Expected: Row 1 gives various tokens as its own seed varies.
Actual: It gives the same token for all 64 seeds.

Cause: FlashInfer's manual allows a tensor with one seed for each row, but every sampling kernel reads only
its first element.

Not known to be reached: it needs a caller that passes a seed for each row.

Already reported: https://github.com/flashinfer-ai/flashinfer/pull/4861
"""

import torch
from flashinfer.sampling import sampling_from_probs

probs = torch.full((2, 1000), 1e-3, device="cuda")
offsets = torch.tensor([0, 0], device="cuda")
tokens = {
    sampling_from_probs(probs, seed=torch.tensor([0, seed], device="cuda"), offset=offsets)[1].item()
    for seed in range(64)
}
expected = "several tokens"
actual = "several tokens" if len(tokens) > 1 else f"always token {tokens.pop()}"

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
