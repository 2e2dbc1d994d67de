"""An append from a source that does not begin at a multiple of 16 bytes makes the GPU fault.

The bindings take any strides and check only that the last one is 1, but the kernel copies 16 bytes at a time.
The MLA append does the same. It is in 0.6.18 and 0.7.8.

No real model reaches it: slices of a fused QKV begin at multiples of the head size.
"""

import torch
from flashinfer.page import append_paged_kv_cache

source = torch.ones(1, 1, 65, dtype=torch.half, device="cuda")[..., 1:]
cache = torch.zeros(1, 2, 1, 1, 64, dtype=torch.half, device="cuda")
zero, indptr, one = (torch.tensor(ids, dtype=torch.int32, device="cuda") for ids in ([0], [0, 1], [1]))
try:
    append_paged_kv_cache(source, source, zero, zero, cache, zero, indptr, one)
    written = cache.sum().item()
except RuntimeError as error:
    written = error
assert written == 128, written
