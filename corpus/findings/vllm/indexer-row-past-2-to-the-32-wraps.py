"""`persistent_topk` and `cooperative_topk` rank the wrong memory for a row that begins past 2^32 elements.

They multiply the row by the stride as uint32. This script needs 9 GiB of GPU memory.

vLLM 0.35.0 and 0.36.0. It takes 4,097 decode rows of a model with a context of 2^20 tokens, which no default
batch has.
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
assert indices[-1].min() == 512, f"the last row got indices from {indices[-1].min()}"
