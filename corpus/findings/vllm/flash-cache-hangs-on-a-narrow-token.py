"""`reshape_and_cache_flash` hangs on a token of under 32 elements.

Version: vLLM 0.35.0, 0.36.0.
Expected: The kernel ends at once.
Actual: It never ends.

Cause: The launcher gives a block one thread for each element. With strided heads or a scale for each head,
the kernel steps through the heads by the number of whole warps in its block, which is then 0.

Not reached in practice: only a tiny test model has so narrow a token.
"""

import atexit
import os
import time

import torch
from vllm import _custom_ops as ops

key = torch.ones(1, 2, 8, dtype=torch.float16, device="cuda")
cache = torch.zeros(1, 2, 16, 2 * 8, dtype=torch.float16, device="cuda")
key_cache, value_cache = cache.transpose(1, 2).split(8, dim=-1)
slots, scale = torch.tensor([0], device="cuda"), torch.ones(1, device="cuda")
ops.reshape_and_cache_flash(key, key, key_cache, value_cache, slots, "auto", scale, scale)
time.sleep(2)
expected = "finished"
actual = "finished" if torch.cuda.current_stream().query() else "still running after 2 s"
if actual != expected:
    atexit.register(os._exit, 1)  # An orderly exit could wait for the kernel.

print(f"expected: {expected}\nactual:   {actual}", flush=True)
raise SystemExit(0 if actual == expected else 1)
