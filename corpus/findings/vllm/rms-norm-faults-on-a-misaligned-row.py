"""`rms_norm` faults on a row or a weight that does not start at a multiple of its vector's size.

The launcher picks the vector from the hidden size alone. The first pass allows for any alignment, and the
second does not. `fused_add_rms_norm` checks its pointers and strides.

vLLM 0.35.0. It takes a slice of a projection whose other parts are not multiples of 16 bytes.
"""

import torch
from vllm import _custom_ops as ops

x = torch.ones(2, 9, device="cuda")[:, :8]
out = torch.empty(2, 8, device="cuda")
ops.rms_norm(out, x, torch.ones(8, device="cuda"), 1e-6)
torch.cuda.synchronize()
