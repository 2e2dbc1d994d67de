"""`top_k_per_row_decode` gives repeated or invalid indices for NaN scores.

Version: vLLM 0.35.0, 0.36.0.
Expected: The 512 indices are distinct and inside the row.
Actual: Only a few of them are.

Cause: The final insertion sort ranks a score by counting those that compare greater or equal. Every NaN gets
rank 0, so other places of the output are never written and hold whatever was in shared memory. The prefill op
shares the sort. vLLM's own tests require its other top-k ops to rank NaN first.

Reached by: a model with a sparse attention indexer, once that gives NaN.
"""

import torch
import vllm._C_stable_libtorch  # noqa: F401

scores = torch.full((1, 4096), float("nan"), device="cuda")
scores[:, 1024:] = 0
lengths = torch.tensor([[4096]], dtype=torch.int32, device="cuda")
indices = torch.empty((1, 512), dtype=torch.int32, device="cuda")
torch.ops._C.top_k_per_row_decode(scores, 1, lengths, indices, 1, 4096, 1, 512)
valid = {index for index in indices[0].tolist() if 0 <= index < 4096}
expected = "512 valid indices"
actual = f"{len(valid)} valid indices"

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
