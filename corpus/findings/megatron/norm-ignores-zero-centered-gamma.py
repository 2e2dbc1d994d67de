"""The batch-invariant RMS norm ignores `zero_centered_gamma`.

Version: Megatron Core 0.19.2. 0.21.0 has fixed it.
Expected: A zero-centred weight of 0 stands for 1, so a row of ones has a norm of ones.
Actual: The result is 0.

Cause: `BatchInvariantRMSNormFn.forward` computes `weight + 1`, and then multiplies by `weight`.

Reached by: a model with zero-centred gamma, in the batch-invariant mode.
"""

import torch
from megatron.core.transformer.custom_layers.batch_invariant_kernels import BatchInvariantRMSNormFn

x, weight = torch.ones(1, 8, device="cuda"), torch.zeros(8, device="cuda")
expected = 1
actual = round(BatchInvariantRMSNormFn.apply(x, weight, 1e-5, True)[0, 0].item(), 3)

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
