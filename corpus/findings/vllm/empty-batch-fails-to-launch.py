"""The cache writers and two routers fail to launch for an empty batch.

Version: vLLM 0.35.0, 0.36.0.
Expected: Writing no tokens does nothing, and the next operation works.
Actual: The writer leaves a CUDA error behind, which the next unrelated launch raises.

Cause: All three compiled cache writers launch a grid of no blocks and do not look at the result.
`topk_softmax` and `topk_sigmoid` fail on an empty batch too, while `grouped_topk` returns early.

Not reached in practice: the engine gives an idle rank a dummy batch.
"""

import torch
from vllm import _custom_ops as ops

key, cache = torch.ones(0, 1, 128, device="cuda"), torch.zeros(1, 16, 1, 128, device="cuda")
slots, scale = torch.zeros(0, dtype=torch.int64, device="cuda"), torch.ones(1, device="cuda")
expected = 2
try:
    ops.reshape_and_cache_flash(key, key, cache, cache, slots, "auto", scale, scale)
    actual = (scale + 1).item()
except RuntimeError as error:
    actual = error

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
