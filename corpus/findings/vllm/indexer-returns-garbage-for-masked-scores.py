"""top_k_per_row_decode returns repeated or invalid indices when the k-th score of a wide row is -inf.

From 12,288 columns on, the final step is a radix sort whose unused places hold -FLT_MAX and uninitialised
indices. Those places outrank a real score of -inf. The kernel pads with -inf only on one kind of AMD GPU.

vLLM 0.35.0 and 0.36.0. It needs a row with fewer than k finite scores and at most 2,048 of -inf, and the
per_row backend, which is the default only for a k other than 512, 1,024 and 2,048.
"""

import torch
import vllm._C_stable_libtorch  # noqa: F401

scores = torch.full((1, 12288), float("-inf"), device="cuda")
scores[:, :100] = 1
lengths = torch.tensor([[1000]], dtype=torch.int32, device="cuda")
indices = torch.empty((1, 512), dtype=torch.int32, device="cuda")
torch.ops._C.top_k_per_row_decode(scores, 1, lengths, indices, 1, 12288, 1, 512)
valid = {index for index in indices[0].tolist() if 0 <= index < 1000}
assert len(valid) == 512, f"only {len(valid)} of 512 indices are distinct and inside the row"
