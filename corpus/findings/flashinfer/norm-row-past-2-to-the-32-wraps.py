"""The RMS norms read the wrong row past 2^32 elements.

Version: FlashInfer 0.6.18, 0.7.8.
Expected: The last row holds ones, so its norm holds ones.
Actual: The kernel reads row 0 in its place, and gives zeros.

Cause: The CUDA norms multiply the row by its stride in 32 bits. The rotary embedding does the same for the
rows of its table.

Not known to be reached: it needs 8 GiB of activations in one batch.

This script needs 9 GiB of GPU memory. It selects the CUDA norms, which are the default without
`nvidia-cutlass-dsl`.
"""

import os

import torch

os.environ["FLASHINFER_USE_CUDA_NORM"] = "1"
from flashinfer import rmsnorm

# Row 4 begins 2^32 elements after row 0.
x = torch.empty_strided((5, 64), (2**30, 1), dtype=torch.half, device="cuda").zero_()
x[4] = 1
out = torch.empty(5, 64, dtype=torch.half, device="cuda")
rmsnorm(x, torch.ones(64, dtype=torch.half, device="cuda"), out=out)
expected = 1.0
actual = round(out[4, 0].item(), 2)

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
