"""`launch_reshape_and_cache_flash` writes the wrong block of a large cache for int32 slots.

Version: SGLang 1.0.1.
Expected: The token is stored in the last block.
Actual: It is stored in block 0.

Cause: The writer multiplies the block by its stride in the integer type of the slots.

Not reached in practice: the scheduler's slots are int64.

This script needs 9 GiB of GPU memory.
"""

import torch
from sglang.kernels.ops.kvcache.cache_ops import launch_reshape_and_cache_flash

far = 2**32 // (16 * 8 * 128)
cache = torch.zeros(far + 1, 16, 8, 128, dtype=torch.float16, device="cuda")
key = torch.ones(1, 8, 128, dtype=torch.float16, device="cuda")
slots = torch.tensor([far * 16], dtype=torch.int32, device="cuda")
launch_reshape_and_cache_flash(key, key, cache, cache, slots)
expected = [far]
actual = cache[:, 0, 0, 0].nonzero().flatten().tolist()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
