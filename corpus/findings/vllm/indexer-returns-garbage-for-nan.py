"""top_k_per_row_decode returns indices outside the row when NaN scores lie at the cut.

The final insertion sort ranks a score by counting those that compare greater or equal. Every NaN gets rank 0,
so other places of the output are never written, and hold whatever was in shared memory. Prefill shares the
sort.

vLLM 0.35.0 and 0.36.0. A model reaches it once its indexer gives NaN, and attention then reads the cache at
those indices. vLLM's own tests demand that its other top-k ops rank NaN first.
"""

import torch
import vllm._C_stable_libtorch  # noqa: F401

scores = torch.full((1, 4096), float("nan"), device="cuda")
scores[:, 1024:] = 0
lengths = torch.tensor([[4096]], dtype=torch.int32, device="cuda")
indices = torch.empty((1, 512), dtype=torch.int32, device="cuda")
torch.ops._C.top_k_per_row_decode(scores, 1, lengths, indices, 1, 4096, 1, 512)
valid = {index for index in indices[0].tolist() if 0 <= index < 4096}
assert len(valid) == 512, f"only {len(valid)} of 512 indices are distinct and inside the row"
