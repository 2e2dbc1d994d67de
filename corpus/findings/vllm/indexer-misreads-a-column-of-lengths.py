"""`top_k_per_row_decode` reads past the end of lengths of shape `[requests, 1]`.

Version: vLLM 0.35.0. 0.36.0 has fixed it.
Expected: The two rows of a request of length 3 have lengths 2 and 3.
Actual: They get length 3, and the length that lies after the tensor.

Cause: The launcher takes any two-dimensional tensor to hold one length for each row. `SparseIndexerTopk`
documents this shape as one length for each request, and its other backends read it so.

Not reached in practice: the default metadata builder passes a length for each row.
"""

import torch
import vllm._C_stable_libtorch  # noqa: F401

scores = torch.zeros((2, 4), device="cuda")
# One request of length 3. The 0 is the memory after the tensor.
lengths = torch.tensor([[3], [0]], dtype=torch.int32, device="cuda")[:1]
indices = torch.empty((2, 4), dtype=torch.int32, device="cuda")
torch.ops._C.top_k_per_row_decode(scores, 2, lengths, indices, 2, 4, 1, 4)
expected = [[0, 1, -1, -1], [0, 1, 2, -1]]
actual = indices.tolist()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
