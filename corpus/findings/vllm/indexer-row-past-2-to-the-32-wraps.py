"""`persistent_topk` and `cooperative_topk` rank the wrong row past 2^32 elements.

Version: vLLM 0.35.0, 0.36.0.
Expected: The best scores of the last row begin at index 512.
Actual: It gets the indices of row 0, which begin at 0.

Cause: Both kernels multiply the row by its stride in uint32.

Not reached in practice: it needs over 4,096 decode rows and a context of 2^20 tokens.

This script needs 9 GiB of GPU memory.
"""

import torch
import vllm._C_stable_libtorch  # noqa: F401

rows, width = 4097, 1 << 20
scores = torch.zeros(rows, width, dtype=torch.bfloat16, device="cuda")
scores[0, :512] = scores[-1, 512:1024] = 1
lengths = torch.full((rows,), 1024, dtype=torch.int32, device="cuda")
indices = torch.empty((rows, 512), dtype=torch.int32, device="cuda")
workspace = torch.zeros(1 << 20, dtype=torch.uint8, device="cuda")
torch.ops._C.persistent_topk(scores, lengths, indices, workspace, 512, 1024)
expected = 512
actual = indices[-1].min().item()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
