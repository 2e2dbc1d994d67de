"""`append_paged_kv_cache` faults on a source that is not aligned to 16 bytes.

Version: FlashInfer 0.6.18, 0.7.8.
Expected: The cache receives 128 ones.
Actual: The GPU reports a misaligned address.

Cause: The bindings take any strides and check only that the last one is 1, but the append kernel copies 16
bytes at a time. The MLA append does the same.

Not reached in practice: slices of a fused QKV projection begin at multiples of the head size.
"""

import torch
from flashinfer.page import append_paged_kv_cache

source = torch.ones(1, 1, 65, dtype=torch.half, device="cuda")[..., 1:]
cache = torch.zeros(1, 2, 1, 1, 64, dtype=torch.half, device="cuda")
zero, indptr, one = (torch.tensor(ids, dtype=torch.int32, device="cuda") for ids in ([0], [0, 1], [1]))
expected = 128
try:
    append_paged_kv_cache(source, source, zero, zero, cache, zero, indptr, one)
    actual = cache.sum().item()
except RuntimeError as error:
    actual = error

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
