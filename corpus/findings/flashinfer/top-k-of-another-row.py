"""With `indices`, top-k sampling uses another row's k.

Version: FlashInfer 0.6.18. 0.7.8 has fixed it.
Expected: Row 1 has k = 1, so every draw from it gives token 1.
Actual: The draws use the k of row 0, and give both tokens.

Cause: `top_k_sampling_from_probs` looks k up by the number of the draw, where the other samplers use the
input row. With more draws than rows it reads past the end of the settings, and may then give any token, or
-1.

Not reached in practice: vLLM, SGLang and Megatron pass no `indices`.

Already reported: https://github.com/flashinfer-ai/flashinfer/issues/5339
"""

import torch
from flashinfer.sampling import top_k_sampling_from_probs

probs = torch.tensor([[0.5, 0.5], [0.4, 0.6]], device="cuda")
top_k = torch.tensor([2, 1], dtype=torch.int32, device="cuda")
row = torch.tensor([1], dtype=torch.int32, device="cuda")
expected = {1}
actual = {top_k_sampling_from_probs(probs, top_k, row, seed=seed, offset=0).item() for seed in range(64)}

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
