"""Extend attention writes before its output for a token past 2^31 elements.

Version: SGLang 1.0.1.
Expected: Attention over values of 1 gives 1 for all three tokens.
Actual: The last token's output is written before the tensor.

Cause: Both extend kernels multiply a token by its row stride in the integer type of `qo_indptr`, which may be
int32.

Not reached in practice: the backend's offsets are int64.

This script needs 9 GiB of GPU memory.
"""

import torch
from sglang.kernels.ops.attention.extend_attention import extend_attention_fwd

# Token 2 begins 2^31 elements after token 0. The wrapped offset points at the start of `memory`.
memory = torch.empty(2**32 + 64, dtype=torch.bfloat16, device="cuda")
out = memory.as_strided((3, 1, 64), (2**30, 64, 1), 2**31).zero_()
ones = out.new_ones(3, 1, 64)
starts = torch.tensor([0, 3], dtype=torch.int32, device="cuda")
no_prefix = torch.zeros_like(starts), torch.zeros(1, dtype=torch.int64, device="cuda")
extend_attention_fwd(ones, ones, ones, out, ones, ones, starts, *no_prefix, None, True, None, 3, 1.0, 1.0)
expected = [1, 1, 1]
actual = out[:, 0, 0].tolist()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
