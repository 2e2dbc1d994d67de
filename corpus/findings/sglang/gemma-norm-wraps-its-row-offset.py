"""The Triton `gemma_rmsnorm` reads before its input for a row past 2^31 elements.

Version: SGLang 1.0.1.
Expected: Three rows of ones each have a norm of ones.
Actual: The last row is read from the zeros before the tensor.

Cause: `_gemma_rmsnorm_kernel` multiplies the row by its stride in int32.

Not known to be reached: it needs an AMD GPU and 4 GiB of activations in one batch.

This script needs 9 GiB of GPU memory.
"""

import torch
from sglang.kernels.ops.layernorm.minimax_m3_rmsnorm import gemma_rmsnorm

# Row 2 begins 2^31 elements after row 0. The wrapped offset points at the start of `memory`.
memory = torch.empty(2**32 + 64, dtype=torch.bfloat16, device="cuda")
memory[:64] = 0
x = memory.as_strided((3, 64), (2**30, 1), 2**31).fill_(1)
expected = [1, 1, 1]
actual = gemma_rmsnorm(x, x.new_zeros(64), 1e-6)[:, 0].tolist()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
