"""`launch_reshape_and_cache_flash` stores a token in the wrong block of a large cache if the slots are int32.

It multiplies the block by its stride in the slots' own width. This script needs 9 GiB of GPU memory.

SGLang 1.0.1. The scheduler's slots are int64, so no model is known to reach it.
"""

import torch
from sglang.kernels.ops.kvcache.cache_ops import launch_reshape_and_cache_flash

far = 2**32 // (16 * 8 * 128)
cache = torch.zeros(far + 1, 16, 8, 128, dtype=torch.float16, device="cuda")
key = torch.ones(1, 8, 128, dtype=torch.float16, device="cuda")
slots = torch.tensor([far * 16], dtype=torch.int32, device="cuda")
launch_reshape_and_cache_flash(key, key, cache, cache, slots)
assert cache[far, 0].all(), f"block 0 has the token: {bool(cache[0, 0].all())}"
