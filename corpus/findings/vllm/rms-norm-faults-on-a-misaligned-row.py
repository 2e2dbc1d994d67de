"""`rms_norm` faults on a misaligned row or weight.

Version: vLLM 0.35.0.
Expected: The norm of a row of ones is a row of ones.
Actual: The GPU reports a misaligned address.

Cause: The launcher picks the vector width from the hidden size alone. The kernel's first pass allows for any
alignment, and its second does not. `fused_add_rms_norm` does check its pointers and strides.

Not known to be reached: it needs a slice of a projection whose other parts are not multiples of 16 bytes.
"""

import torch
from vllm import _custom_ops as ops

x = torch.ones(2, 9, device="cuda")[:, :8]
out = torch.empty(2, 8, device="cuda")
expected = 1
try:
    ops.rms_norm(out, x, torch.ones(8, device="cuda"), 1e-6)
    actual = round(out[1, 0].item(), 3)
except RuntimeError as error:
    actual = error

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
