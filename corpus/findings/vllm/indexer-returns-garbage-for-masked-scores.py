"""`top_k_per_row_decode` gives repeated or invalid indices when the k-th score of a wide row is -inf.

Version: vLLM 0.35.0, 0.36.0.
Expected: The 512 indices are distinct and inside the row.
Actual: Fewer than half of them are.

Cause: From 12,288 columns on, the final step is a radix sort whose unused places hold `-FLT_MAX` and
uninitialised indices. Those places outrank a real score of -inf, and tie with the least float. The row must
have fewer than k finite scores and at most 2,048 of -inf. The kernel pads with -inf only on one kind of AMD
GPU.

Not known to be reached: it needs masked scores, and by default a k other than 512, 1,024 and 2,048.
"""

import torch
import vllm._C_stable_libtorch  # noqa: F401

scores = torch.full((1, 12288), float("-inf"), device="cuda")
scores[:, :100] = 1
lengths = torch.tensor([[1000]], dtype=torch.int32, device="cuda")
indices = torch.empty((1, 512), dtype=torch.int32, device="cuda")
torch.ops._C.top_k_per_row_decode(scores, 1, lengths, indices, 1, 12288, 1, 512)
valid = {index for index in indices[0].tolist() if 0 <= index < 1000}
expected = "512 valid indices"
actual = f"{len(valid)} valid indices"

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
