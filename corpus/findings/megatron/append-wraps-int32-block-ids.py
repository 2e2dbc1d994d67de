"""`triton_append_key_value_cache` stores a token in the wrong block of a large cache if block ids are int32.

It multiplies the id by the block's stride in the id's own width. Past 2^31 elements the product is negative,
and past 2^32 it points at the first blocks again. This script needs 16 GiB of GPU memory.

Versions: megatron-core 0.19.2. It is fixed in 0.21.0. The context of 0.19.2 passes int64 ids, so no model
reaches it through the engine.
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
assert cache[0, 0, far, 0].all(), f"block 0 has the token: {bool(cache[0, 0, 0, 0].all())}"
