"""The chain verifier emits a token of probability 0, or one past the vocabulary.

Version: SGLang 0.5.23, 1.0.1.
Expected: No row draws the last token, whose probability is 0.
Actual: Several of the 32 rows do.

Cause: `chain_speculative_sampling_triton` aims at the uniform times a sum, and searches with a running sum
that rounds differently. If that ends short, the kernel falls back on the last id, where its CUDA counterpart
takes the last token with weight. The search may also end in a masked lane of the last tile, which gives an id
past the vocabulary.

Reached by: rejection sampling, about once in ten million draws.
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
expected = "0 impossible tokens"
actual = f"{impossible} impossible tokens"

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
