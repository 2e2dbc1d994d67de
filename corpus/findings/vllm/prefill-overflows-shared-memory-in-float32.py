"""Chunked prefill fails to launch in float32 with heads of 160.

Version: vLLM 0.35.0.
Expected: Attention over values of 1 gives 1.
Actual: Triton raises `OutOfResources` on an H200.

Cause: The prefill kernel uses tiles of 128 queries by 64 keys whatever the dtype and the head size. In
float32 with heads of 160, they need more shared memory than an H200 has.

Not known to be reached: it needs a float32 model with wide heads on the `ROCM_ATTN` backend.
"""

import torch
import triton
from vllm.v1.attention.ops.chunked_prefill_paged_decode import chunked_prefill_paged_decode

query = torch.ones(2, 1, 160, device="cuda")
cache = torch.ones(2, 128, 1, 160, device="cuda")
keys, values = cache.unflatten(3, (40, 4)).permute(0, 2, 3, 1, 4), cache.permute(0, 2, 3, 1)
table = torch.tensor([[0, 1]], dtype=torch.int32, device="cuda")
starts = 2 * table[0]
out, one = torch.empty_like(query), torch.ones((), device="cuda")
batch = table, starts, starts[1:], 256, 2
expected = 1
try:
    chunked_prefill_paged_decode(
        query, None, None, out, "auto", keys, values, *batch, one, one, sliding_window=13, sm_scale=1.0
    )
    actual = round(out[0, 0, 0].item(), 2)
except triton.OutOfResources as error:
    actual = error

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
