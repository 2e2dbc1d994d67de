"""top_k_per_row_decode reads past the end of lengths of shape [requests, 1] when a request has several rows.

The launcher takes any two-dimensional tensor for one length a row. SparseIndexerTopk documents this shape as
one length a request, from which the kernel counts back, and its other backends read it so.

vLLM 0.35.0; 0.36.0 has fixed it. It needs speculative decoding and the per_row backend. The default metadata
builder passes a length for each row there, so no default configuration is known to reach it.
"""

import torch
import vllm._C_stable_libtorch  # noqa: F401

scores = torch.zeros((2, 4), device="cuda")
# One request of length 3. The 0 is the memory after the tensor.
lengths = torch.tensor([[3], [0]], dtype=torch.int32, device="cuda")[:1]
indices = torch.empty((2, 4), dtype=torch.int32, device="cuda")
torch.ops._C.top_k_per_row_decode(scores, 2, lengths, indices, 2, 4, 1, 4)
assert indices.tolist() == [[0, 1, -1, -1], [0, 1, 2, -1]], indices.tolist()
