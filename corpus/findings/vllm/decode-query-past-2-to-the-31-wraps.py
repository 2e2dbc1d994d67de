"""`decode_attention_fwd` reads before the queries for a request past 2^31 elements.

Version: vLLM 0.35.0.
Expected: Each query selects the key whose value is 1.
Actual: The last query is read from the zeros before the tensor, which weigh both keys alike and give 0.5.

Cause: `_fwd_kernel_stage1` multiplies the request by the query's stride in int32.

Not reached in practice: it needs 4 GiB of queries in one decode step.

This script needs 9 GiB of GPU memory.
"""

import torch
from vllm.v1.attention.ops.triton_decode_attention import decode_attention_fwd

# Request 2 begins 2^31 elements after request 0. The wrapped offset points at the start of `memory`.
memory = torch.empty(2**32 + 32, dtype=torch.half, device="cuda")
memory[:32] = 0
query = memory.as_strided((3, 1, 32), (2**30, 32, 1), 2**31).fill_(1)
# Each request sees a token of zeros and a token of ones.
cache = query.new_zeros(1, 16, 1, 32)
cache[0, 1] = 1
table = torch.zeros(3, 1, dtype=torch.int32, device="cuda")
out, lse = query.new_empty(3, 1, 32), torch.empty(3, 1, device="cuda")
partial = torch.empty(3, 1, 1, 33, device="cuda")
decode_attention_fwd(query, cache, cache, out, lse, table, table[:, 0] + 2, partial, 1, 1.0, page_size=16)
expected = [1, 1, 1]
actual = out[:, 0, 0].tolist()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
