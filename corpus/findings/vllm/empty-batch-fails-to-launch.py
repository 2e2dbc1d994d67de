"""A cache writer that gets no tokens leaves a CUDA error behind, which the next unrelated launch raises.

It launches a grid of no blocks and does not look at the result. All three compiled writers do so, and
`topk_softmax` and `topk_sigmoid` fail on an empty batch too. `grouped_topk` returns early.

vLLM 0.35.0 and 0.36.0. The engine gives an idle rank a dummy batch, so no default configuration is known to
reach it.
"""

import torch
from vllm import _custom_ops as ops

key, cache = torch.ones(0, 1, 128, device="cuda"), torch.zeros(1, 16, 1, 128, device="cuda")
slots, scale = torch.zeros(0, dtype=torch.int64, device="cuda"), torch.ones(1, device="cuda")
ops.reshape_and_cache_flash(key, key, cache, cache, slots, "auto", scale, scale)
assert (scale + 1).item() == 2
