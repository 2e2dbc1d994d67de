"""chain_speculative_sampling_triton emits the vocabulary's last token, although its probability is 0.

The goal of the draw is the uniform times a sum, and the search uses a running sum that rounds otherwise. If
that ends short of the goal, the kernel falls back on the last id, where its CUDA twin takes the last token
with weight. The search may also end in a masked lane of the last tile, which gives an id past the vocabulary.

SGLang 0.5.23 and 1.0.1. Any model reaches it under rejection sampling, when a uniform is within a few
roundings of 1: about one draw in ten million. The token may be one that top-p or a grammar has ruled out.
"""

import torch
from sglang.kernels.ops.speculative.reject_sampling import chain_speculative_sampling_triton

torch.manual_seed(0)
rows, vocab = 32, 1000
logits = torch.randn(rows, 2, vocab)
logits[..., -1] = float("-inf")
probs = logits.softmax(-1).to("cuda")
tokens, path = torch.zeros(2, rows, 2, dtype=torch.int32, device="cuda")
accepted = torch.zeros(rows, dtype=torch.int32, device="cuda")
drafts = torch.zeros(rows, 2, dtype=torch.int64, device="cuda")
places = torch.arange(2 * rows, device="cuda").view(rows, 2)
accept_all, almost_one = torch.zeros(rows, 2, device="cuda"), torch.full((rows,), 1 - 2**-24, device="cuda")
chain_speculative_sampling_triton(
    tokens, path, accepted, drafts, places, None, None, accept_all, almost_one, probs, probs, 1.0, 1.0, True
)
impossible = int((tokens[:, 1] == vocab - 1).sum())
assert impossible == 0, f"{impossible} of {rows} rows drew a token of probability 0"
