"""`chain_speculative_sampling` gives an impossible token when a rejection leaves no residual.

Version: FlashInfer 0.6.18, 0.7.8. 0.7.8 gives -1 on a CPU emulator.
Expected: The draft is rejected, and token 1, which has all of the target's mass, replaces it.
Actual: 0.6.18 gives an arbitrary id, such as token 0, which has no mass in the target.

Cause: When the residual is all zeros, the chain kernel falls back on an id in shared memory that nothing has
set. That id can change from launch to launch.

Not known to be reached: vLLM, SGLang and Megatron have verifiers of their own.
"""

import torch
from flashinfer.sampling import chain_speculative_sampling

draft = torch.tensor([[0]], dtype=torch.int32, device="cuda")
draft_probs = torch.tensor([[[1e-30, 1.0]]], device="cuda")
target_probs = torch.tensor([[[0.0, 1.0], [0.5, 0.5]]], device="cuda")
expected = [[1, -1]]
actual = chain_speculative_sampling(draft_probs, draft, target_probs)[0].tolist()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
