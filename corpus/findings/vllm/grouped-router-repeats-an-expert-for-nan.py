"""`grouped_topk` sends a token whose logits are all NaN to the same expert in every slot.

Its kernels for other shapes fall back on the experts 0 to k - 1, and `topk_softmax` guards against this too,
because some kernels that sort tokens by expert assume distinct ids.

vLLM 0.35.0. DeepSeek V3's router reaches it once a hidden state is NaN, as an unmasked padding row can be.
"""

import torch
from vllm import _custom_ops as ops

logits = torch.full((1, 256), float("nan"), device="cuda")
_, ids = ops.grouped_topk(logits, 8, 4, 8, True, 2.5, torch.zeros(256, device="cuda"), 1)
assert len(set(ids[0].tolist())) == 8, ids.tolist()
