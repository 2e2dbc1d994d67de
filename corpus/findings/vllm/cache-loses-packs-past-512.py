"""`reshape_and_cache` silently leaves the last heads of a wide token unwritten.

One thread stores one pack of 16 bytes, a block has at most 512 threads, and the kernel has no loop. So it
stores at most 4,096 elements of 16 bits for each token.

Versions: vLLM 0.35.0 and 0.36.0. A model with 40 KV heads of size 128 on one GPU, such as Llama 2 13B, has
such tokens. The op's attention backend is ROCm's. That of 0.26.0 passes them on, and that of 0.35.0 gives
them to the Triton writer.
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
written = int(value_cache[0, :, :, 0].all(dim=1).sum())
assert written == heads, f"{written} of {heads} heads were written"
