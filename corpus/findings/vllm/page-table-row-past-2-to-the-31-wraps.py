"""The FlashInfer backend reads before the block table for a row past 2^31 elements.

Version: vLLM 0.35.0.
Expected: The three requests have the pages 1, 2 and 3.
Actual: The last page is read from the memory before the table.

Cause: `_copy_page_indices_kernel` multiplies the request by the table's stride in int32.

Not reached in practice: it needs a block table of 8 GiB.

This script needs 17 GiB of GPU memory. The backend imports with FlashInfer 0.7.8, and not with 0.6.18.
"""

import torch
from vllm.v1.attention.backends.flashinfer import _copy_page_indices_kernel

# Row 2 begins 2^31 elements after row 0. The wrapped offset points at the start of `memory`.
memory = torch.empty(2**32 + 1, dtype=torch.int32, device="cuda")
memory[0] = -1
table = memory.as_strided((3,), (2**30,), 2**31)
starts = torch.arange(4, dtype=torch.int32, device="cuda")
table.copy_(starts[1:])
pages = torch.zeros(3, dtype=torch.int32, device="cuda")
_copy_page_indices_kernel[(3,)](pages, table, table.stride(0), starts, BLOCK_SIZE=1024)
expected = [1, 2, 3]
actual = pages.tolist()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
