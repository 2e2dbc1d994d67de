"""`chain_speculative_sampling` rejects a draft although both models agree.

Version: FlashInfer 0.6.18, 0.7.8. 0.7.8 was checked on a CPU emulator only.
Expected: The draft is accepted, and a bonus token follows it.
Actual: The draft is rejected, so -1 stands in place of the bonus token.

Cause: cuRAND's uniform is exactly 1 about once in 2^24 draws, and the test `u * q < p` then rejects a draft
with q = p. The residual is all zeros, so the kernel takes an id from shared memory that nothing has set.

Not known to be reached: vLLM, SGLang and Megatron have verifiers of their own.
"""

import torch
from flashinfer.sampling import chain_speculative_sampling

draft = torch.tensor([[0]], dtype=torch.int32, device="cuda")
draft_probs = torch.full((1, 1, 2), 0.5, device="cuda")
target_probs = torch.full((1, 2, 2), 0.5, device="cuda")
tokens = chain_speculative_sampling(draft_probs, draft, target_probs, seed=16390493, offset=0)[0]
expected = "accepted"
actual = "accepted" if tokens[0, 1] >= 0 else f"rejected, with the tokens {tokens.tolist()}"

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
