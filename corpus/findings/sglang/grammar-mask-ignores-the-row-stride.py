"""`apply_token_bitmask_inplace_triton` masks the wrong tokens if the logits are a slice of wider rows.

It passes the width of the logits to its kernel as their row stride, and does not check that they agree.

SGLang 1.0.1. The logits processor crops a padded vocabulary with a slice, and copies it only to convert it
to float32 or to fill a graph's buffer. So an eager batch under --enable-fp32-lm-head keeps the stride.
"""

import torch
from sglang.kernels.ops.grammar.bitmask_ops import apply_token_bitmask_inplace_triton

logits = torch.zeros(2, 64, device="cuda")[:, :32]
only_token_0 = torch.ones(2, 1, dtype=torch.int32, device="cuda")
apply_token_bitmask_inplace_triton(logits, only_token_0)
allowed = logits.isfinite().sum(1).tolist()
assert allowed == [1, 1], f"the rows allow {allowed} tokens"
