"""Contiguous rows that are not aligned to 16 bytes make the GPU fault.

Version: FlashInfer 0.6.18, 0.7.8.
Expected: The mask keeps the larger of two logits.
Actual: The GPU reports a misaligned address, and the process loses its GPU.

Cause: The launchers choose the width of their vector loads from the length of a row alone, and no binding
checks the address. That holds for the samplers, the filters, the chain, two of the three top-k functions, the
norms and the rotary embedding.

Not reached in practice: the engines that were examined pass whole rows, which are aligned.
"""

import torch
from flashinfer.sampling import top_k_mask_logits

logits = torch.tensor([[9.0, 1.0, 0.0]], device="cuda")[:, 1:]
expected = [[1.0, -torch.inf]]
try:
    actual = top_k_mask_logits(logits, 1).tolist()
except RuntimeError as error:
    actual = error

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
