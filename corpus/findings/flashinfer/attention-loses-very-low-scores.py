"""Attention gives 0 when all scores are below about -35,000.

Version: FlashInfer 0.6.18. 0.7.8 uses a true infinity.
Expected: A lone key has all the weight whatever its score, so the output is its value, 1.
Actual: The output is 0, and the log-sum-exp is wrong too.

Cause: The running maximum of the attention kernel starts at -5e4, in base 2, and not at minus infinity. Every
weight then underflows.

Not known to be reached: it needs a model with such scores.
"""

import torch
from flashinfer import BatchDecodeWithPagedKVCacheWrapper

ones = torch.ones(1, 1, 1, 128, dtype=torch.bfloat16, device="cuda")
starts = torch.tensor([0, 1], dtype=torch.int32, device="cuda")
wrapper = BatchDecodeWithPagedKVCacheWrapper(torch.zeros(128 << 20, dtype=torch.uint8, device="cuda"))
wrapper.plan(starts, starts[:1], starts[1:], 1, 1, 128, 1, q_data_type=torch.bfloat16)
out = wrapper.run(64 * ones[0], (-64 * ones, ones))
expected = [1.0]
actual = out.float().unique().tolist()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
