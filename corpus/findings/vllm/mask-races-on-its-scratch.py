"""The Triton top-k mask races on its scratch row.

Version: vLLM 0.35.0.
Expected: Each row keeps exactly its 12 largest logits.
Actual: A warp may read a stale value from the scratch row. A CPU emulator that checks the PTX memory model
reports the race. No GPU has been seen to give a wrong result.

Cause: `_topk_topp_kernel` packs the outliers into a buffer, and other warps read them with no barrier after
the last store.

Reached by: any request with `top_k`, unless FlashInfer samples the batch.

The race is in global memory, which no tool of compute-sanitizer checks. This script repeats the call in the
hope of a bad order, so an exit status of 0 does not show that the race is gone.
"""

import torch
from vllm.v1.sample.ops.topk_topp_triton import apply_top_k_top_p_triton

torch.manual_seed(0)
rows, vocab = 1024, 1025
# These values lie far enough apart that the search for a pivot always succeeds.
values = torch.special.ndtri((torch.arange(vocab, device="cuda") + 0.5) / vocab)
top_k = torch.full((rows,), 12, device="cuda")
wrong = 0
for _ in range(1000):
    ranks = torch.rand(rows, vocab, device="cuda").argsort(1)
    kept = apply_top_k_top_p_triton(values[ranks], top_k, None).isfinite()
    wrong += (kept != (ranks >= vocab - 12)).any(1).sum().item()
expected = "0 wrong rows"
actual = f"{wrong} wrong rows"

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
