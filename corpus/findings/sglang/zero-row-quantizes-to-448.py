"""`sglang_per_token_quant_fp8` turns a row of zeros into 448s if the batch is small.

The kernel with a block for each token multiplies by 1 / 0, and its clamp turns the NaN into 448. The kernel
with a warp for each token tests for a scale of 0.

SGLang 1.0.1. Any row of zeros reaches it. The row's scale is 0, so a product that applies the scale is right.
"""

import torch
from sglang.kernels.ops.quantization.fp8_kernel import sglang_per_token_quant_fp8

quantized, scales = sglang_per_token_quant_fp8(torch.zeros(1, 8, dtype=torch.bfloat16, device="cuda"))
assert not quantized.float().any(), f"{quantized.float().tolist()} with a scale of {scales.item()}"
