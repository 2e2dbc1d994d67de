"""`triton_append_key_value_cache` writes the wrong block of a large cache for int32 ids.

Version: Megatron Core 0.19.2. 0.21.0 has fixed it.
Expected: The token is stored in the last block.
Actual: It is stored in block 0.

Cause: The append multiplies the block by its stride in the integer type of the ids. Past 2^31 elements the
product is negative, and past 2^32 it points at the first blocks again.

Not reached in practice: the context's ids are int64.

This script needs 17 GiB of GPU memory.
"""

import inspect

import torch
from megatron.core.inference.contexts.fused_kv_append_kernel import triton_append_key_value_cache as append

far = 2**32 // (256 * 128)
cache = torch.zeros(2, 1, far + 1, 256, 1, 128, dtype=torch.float16, device="cuda")
key = torch.ones(1, 1, 1, 128, dtype=torch.float16, device="cuda")
block, offset = torch.tensor([[far], [0]], dtype=torch.int32, device="cuda")
no_dummy_block = [-1] if "dummy_block_idx" in inspect.signature(append).parameters else []
append(0, key, key, cache, 1, block, offset, *no_dummy_block)
expected = [far]
actual = cache[0, 0, :, 0, 0, 0].nonzero().flatten().tolist()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
