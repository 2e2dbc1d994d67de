"""Decode attention reads the wrong query past 2^32 elements.

Version: FlashInfer 0.6.18.
Expected: The last request's query selects the key whose value is 1.
Actual: The kernel reads the query of request 0, which weighs both keys alike and gives 0.5.

Cause: The decode kernel multiplies the request by the query's stride in 32 bits.

Not reached in practice: it needs 8 GiB of queries in one decode step.

This script needs 9 GiB of GPU memory.
"""

import torch
from flashinfer import BatchDecodeWithPagedKVCacheWrapper

# Request 4 begins 2^32 elements after request 0.
query = torch.empty_strided((5, 1, 128), (2**30, 128, 1), dtype=torch.bfloat16, device="cuda").zero_()
query[4] = 1
# Each request has one page, with a token of zeros and a token of ones.
cache = torch.zeros(5, 2, 1, 128, dtype=torch.bfloat16, device="cuda")
cache[:, 1] = 1
starts = torch.arange(6, dtype=torch.int32, device="cuda")
wrapper = BatchDecodeWithPagedKVCacheWrapper(torch.zeros(128 << 20, dtype=torch.uint8, device="cuda"))
wrapper.plan(starts, starts[:5], torch.full_like(starts[:5], 2), 1, 1, 128, 2, q_data_type=torch.bfloat16)
out = torch.empty(5, 1, 128, dtype=torch.bfloat16, device="cuda")
wrapper.run(query, (cache, cache), out=out)
expected = 1.0
actual = round(out[4, 0, 0].item(), 2)

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
