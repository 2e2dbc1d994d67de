"""A contiguous tensor that does not begin at a multiple of 16 bytes makes the GPU fault.

The launchers choose the width of their vector loads from the length of a row alone, and no binding checks the
address. The samplers, the filters, the chain and two of the three top-k functions all do so. The fault is
sticky, so the process loses its GPU. It is in 0.6.18 and 0.7.8.

A slice of whole rows is always aligned enough. It takes a view into a flat buffer or, as here, one row
without its first columns, which no engine that was examined passes.
"""

import torch
from flashinfer.sampling import top_k_mask_logits

logits = torch.tensor([[9.0, 1.0, 0.0]], device="cuda")[:, 1:]
assert logits.is_contiguous()
try:
    masked = top_k_mask_logits(logits, 1).tolist()
except RuntimeError as error:
    masked = error
assert masked == [[1.0, -torch.inf]], masked
