"""With int64 `indices`, the joint top-k and top-p sampler misreads k.

Version: FlashInfer 0.6.18. 0.7.8 has fixed it.
Expected: Both rows have k = 1, so every draw gives token 1.
Actual: Every draw gives token 0.

Cause: The Python layer converts `top_k` to int32, and the joint kernel reads it in the dtype of `indices`.

Not reached in practice: vLLM, SGLang and Megatron pass no `indices`.

Already reported: https://github.com/flashinfer-ai/flashinfer/issues/5347
"""

import torch
from flashinfer.sampling import top_k_top_p_sampling_from_probs

probs = torch.tensor([[0.4, 0.6], [0.4, 0.6]], device="cuda")
top_k = torch.tensor([1, 1], dtype=torch.int32, device="cuda")
row = torch.tensor([1], dtype=torch.int64, device="cuda")
expected = {1}
actual = {
    top_k_top_p_sampling_from_probs(probs, top_k, 1.0, row, "joint", seed=seed, offset=0).item()
    for seed in range(64)
}

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
