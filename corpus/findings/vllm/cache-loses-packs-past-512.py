"""`reshape_and_cache` leaves heads unwritten past 8 KiB a token.

Version: vLLM 0.35.0, 0.36.0.
Expected: All 40 heads are written.
Actual: Only 32 are, and nothing reports an error.

Cause: One thread stores one pack of 16 bytes, a block has at most 512 threads, and the kernel has no loop.
The op serves the ROCm attention backend. In 0.26.0 that backend passes it such wide tokens.

Not reached in practice: Llama 2 13B has such tokens, but since 0.35.0 the engine gives them to a Triton
kernel.
"""

import torch
from vllm import _custom_ops as ops

heads, head_size, block_size, pack = 40, 128, 16, 8
half = {"dtype": torch.float16, "device": "cuda"}
key = torch.ones(1, heads, head_size, **half)
key_cache = torch.zeros(1, heads, head_size // pack, block_size, pack, **half)
value_cache = torch.zeros(1, heads, head_size, block_size, **half)
slots, scale = torch.tensor([0], device="cuda"), torch.ones(1, device="cuda")
ops.reshape_and_cache(key, key, key_cache, value_cache, slots, "auto", scale, scale)
expected = heads
actual = value_cache[0, :, :, 0].all(dim=1).sum().item()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
