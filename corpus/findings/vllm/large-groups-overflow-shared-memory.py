"""`per_token_group_fp8_quant` fails to launch for large groups.

Version: vLLM 0.35.0.
Expected: A group of ones is quantised to 448, the largest float8 value.
Actual: The launch fails.

Cause: The kernel stages a block's groups in shared memory, and the launcher does not opt in to more than 48
KiB of it.

Not reached in practice: real groups have at most 128 elements.
"""

import torch
from vllm.model_executor.layers.quantization.utils.fp8_utils import per_token_group_quant_fp8

x = torch.ones(16, 3073, device="cuda")
quantized = torch.zeros_like(x).to(torch.float8_e4m3fn)
expected = [448]
try:
    per_token_group_quant_fp8(x, 3073, out_q=quantized, use_ue8m0=False)
    actual = quantized.float().unique().tolist()
except RuntimeError as error:
    actual = error

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
