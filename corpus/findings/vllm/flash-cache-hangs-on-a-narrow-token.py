"""`reshape_and_cache_flash` never returns when a token has fewer than 32 elements and its heads are strided.

The launcher gives a block one thread for each element. With strided heads or a scale for each head, the
kernel steps through the heads by the number of whole warps in its block, which is then 0.

Versions: vLLM 0.35.0 and 0.36.0. No real model is known to have so narrow a token. A tiny test model can,
since the engine's caches have strided heads.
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
finished = torch.cuda.current_stream().query()
if not finished:
    atexit.register(os._exit, 1)  # An orderly exit could wait for the kernel.
assert finished, "the kernel is still running after 2 s"
