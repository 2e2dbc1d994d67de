"""mrope wraps its offsets into the table and the rows at 2^31.

Version: SGLang 1.0.1.
Expected: The table's last row is a half turn, which negates the query.
Actual: The kernel reads the zeros before the table, and the query becomes 0.

Cause: `triton_mrope_fused` multiplies a position by the table's width in the integer type of the positions,
and a token by its row stride in int32.

Not known to be reached: it needs a table or a batch of queries with over 2^31 elements.

This script needs 9 GiB of GPU memory.
"""

import torch
from sglang.kernels.ops.attention.rotary_triton import triton_mrope_fused

# The last row begins 2^31 elements after row 0. The wrapped offset points at the start of `memory`.
memory = torch.empty(2**32 + 64, dtype=torch.bfloat16, device="cuda")
memory[:64] = 0
table = memory[2**31 :].view(-1, 64)
table[-1, :32], table[-1, 32:] = -1, 0
query, key = memory.new_ones(1, 64), memory.new_ones(1, 64)
positions = torch.full((3, 1), len(table) - 1, dtype=torch.int32, device="cuda")
triton_mrope_fused(query, key, table, positions, [12, 10, 10], 64, 64, False, False, True, None)
expected = -1
actual = query[0, 0].item()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
