"""`compute_slot_mappings` gives negative slots past 2^31.

Version: vLLM 0.26.0, 0.35.0, 0.36.0. 0.26.0 and 0.36.0 are listed from their sources.
Expected: The first token of block 2^21, in blocks of 1,024, has slot 2^31.
Actual: It gets slot -2^31.

Cause: `_compute_slot_mappings_kernel` multiplies the block by the block size in int32, although the slots are
int64.

Not reached in practice: it needs a cache of 2^31 tokens.
"""

import torch
from vllm.v1.worker.gpu.block_table import BlockTables

tables = BlockTables([1024], 1, 1, [1], torch.device("cuda"))
tables.block_tables[0].gpu[0, 0] = 2**21
starts = torch.tensor([0, 1], dtype=torch.int32, device="cuda")
request, position = starts[:1], starts[:1].long()
expected = 2**31
actual = tables.compute_slot_mappings(request, starts, position, 1).item()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
