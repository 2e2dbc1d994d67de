"""`silu_mul_fp8_group_quant` reads before its input for a row past 2^31 elements.

Version: SGLang 1.0.1.
Expected: Three rows of ones are each quantised to 448.
Actual: The last row is read from the zeros before the tensor.

Cause: The Triton kernel for SiLU and quantisation multiplies the row by its stride in int32.

Not known to be reached: it needs an AMD GPU and 4 GiB of activations in one batch.

This script needs 9 GiB of GPU memory.
"""

import torch
from sglang.kernels.ops.activation.silu_mul_fp8_group_quant import silu_mul_fp8_group_quant

# Row 2 begins 2^31 elements after row 0. The wrapped offset points at the start of `memory`.
memory = torch.empty(2**32 + 256, dtype=torch.bfloat16, device="cuda")
memory[:256] = 0
gate_up = memory.as_strided((3, 256), (2**30, 1), 2**31).fill_(1)
quantized, _ = silu_mul_fp8_group_quant(gate_up, False)
expected = [448, 448, 448]
actual = quantized.float()[:, 0].tolist()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
