"""`grouped_topk` routes every token but the first by the wrong logits if their rows are not contiguous.

It neither takes a stride nor checks one. `topk_softmax` does take one, because Inductor may pad the rows of
the gate's output, as from 60 experts to 64.

vLLM 0.35.0 and 0.36.0. It takes a grouped sigmoid router whose logits are padded so, or are a slice of a
wider projection. DeepSeek V3 has 256 experts, which need no padding.
"""

import torch
from vllm import _custom_ops as ops

logits = torch.eye(2, 64, device="cuda")[:, :60]
_, ids = ops.grouped_topk(logits, 1, 1, 1, False, 1.0, torch.zeros(60, device="cuda"), 1)
assert ids.tolist() == [[0], [1]], ids.tolist()
