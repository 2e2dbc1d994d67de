"""Attention gives 0 for a query whose scores are all below about -35,000.

The running maximum starts at -5e4, in base 2, in place of minus infinity. Every weight then underflows. It is
in 0.6.18, and 0.7.8 uses a true infinity. No model is known to have such scores.
"""

import torch
from flashinfer import BatchDecodeWithPagedKVCacheWrapper

ones = torch.ones(1, 1, 1, 128, dtype=torch.bfloat16, device="cuda")
starts = torch.tensor([0, 1], dtype=torch.int32, device="cuda")
wrapper = BatchDecodeWithPagedKVCacheWrapper(torch.zeros(128 << 20, dtype=torch.uint8, device="cuda"))
wrapper.plan(starts, starts[:1], starts[1:], 1, 1, 128, 1, q_data_type=torch.bfloat16)
out = wrapper.run(64 * ones[0], (-64 * ones, ones))
assert torch.equal(out, ones[0]), out  # A lone key has all the weight, whatever its score.
