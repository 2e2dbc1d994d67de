"""Per-token quantisation turns a row of zeros into 448s in a small batch.

Version: SGLang 1.0.1.
Expected: A row of zeros is quantised to zeros, as it is in a large batch.
Actual: Every element becomes 448.

Cause: The kernel with a block for each token multiplies by 1 / 0, and its clamp turns the NaN into 448. The
kernel with a warp for each token, which serves large batches, tests for a scale of 0.

Reached by: any row of zeros, but its scale is 0, so a product that applies the scale is right.
"""

import torch
from sglang.kernels.ops.quantization.fp8_kernel import sglang_per_token_quant_fp8

quantized, _ = sglang_per_token_quant_fp8(torch.zeros(1, 8, dtype=torch.bfloat16, device="cuda"))
expected = [0]
actual = quantized.float().unique().tolist()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
