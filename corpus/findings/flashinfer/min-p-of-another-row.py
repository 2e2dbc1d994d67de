"""With `indices`, min-p sampling uses another row's min-p.

Version: FlashInfer 0.6.18. 0.7.8 has fixed it.
Expected: Row 1 has a min-p of 1, so every draw from it gives token 1.
Actual: The draws use the min-p of row 0, and give both tokens.

Cause: `min_p_sampling_from_probs` looks min-p up by the number of the draw, where the other samplers use the
input row.

Not reached in practice: vLLM, SGLang and Megatron pass no `indices`.

Already reported: https://github.com/flashinfer-ai/flashinfer/issues/5339
"""

import torch
from flashinfer.sampling import min_p_sampling_from_probs

probs = torch.tensor([[0.5, 0.5], [0.4, 0.6]], device="cuda")
min_p = torch.tensor([0.0, 1.0], device="cuda")
row = torch.tensor([1], dtype=torch.int32, device="cuda")
expected = {1}
actual = {min_p_sampling_from_probs(probs, min_p, row, seed=seed, offset=0).item() for seed in range(64)}

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
