"""`fused_mla_rope_inplace` rotates the wrong memory for a token past 2^31 elements.

Version: Megatron Core 0.21.0.
Expected: A half turn negates all three tokens.
Actual: The last token is unchanged, and memory before the tensor is rotated.

Cause: `_mla_rope_fwd_inplace_kernel` multiplies the token by its row stride in int32. It computes the offset
into its table in the same way.

Not known to be reached: it needs 4 GiB of queries in one batch.

This script needs 9 GiB of GPU memory.
"""

import torch
from megatron.core.fusions.fused_mla_yarn_rope_apply import fused_mla_rope_inplace

# Token 2 begins 2^31 elements after token 0. The wrapped offset points at the start of `memory`.
memory = torch.empty(2**32 + 512, dtype=torch.bfloat16, device="cuda")
query = memory.as_strided((3, 16, 32), (2**30, 32, 1), 2**31).fill_(1)
cos, sin = -query.new_ones(3, 1, 1, 32), query.new_zeros(3, 1, 1, 32)
starts = torch.tensor([0, 3], dtype=torch.int32, device="cuda")
fused_mla_rope_inplace(query, cos, sin, 0, 32, starts)
expected = [-1, -1, -1]
actual = query[:, 0, 0].tolist()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
