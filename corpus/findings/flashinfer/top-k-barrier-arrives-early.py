"""Top-k over several blocks races on its histograms.

Version: FlashInfer 0.6.18, 0.7.8. 0.7.8 was not run, but has the same barrier.
Expected: Each row keeps exactly its 50 largest logits.
Actual: A block may read a histogram that is incomplete or not yet cleared. A CPU emulator that checks the PTX
memory model reports the race. No GPU has been seen to give a wrong result.

Cause: In `AdvanceRadixGroupBarrier`, thread 0 reports its block's arrival with no `__syncthreads()` before
it. The block's other warps may not yet have added their counts, or cleared the next histogram.

Reached by: vLLM's sampler with both top-k and top-p, on a large vocabulary.

The race is in global memory, which no tool of compute-sanitizer checks. This script repeats the call in the
hope of a bad order, so an exit status of 0 does not show that the race is gone.
"""

import torch
from flashinfer.sampling import top_k_mask_logits

torch.manual_seed(0)
wrong = 0
for _ in range(1000):
    logits = torch.randn(32, 151936, device="cuda")
    best = logits >= logits.topk(50).values[:, -1:]
    wrong += (top_k_mask_logits(logits, 50).isfinite() != best).any(1).sum().item()
expected = "0 wrong rows"
actual = f"{wrong} wrong rows"

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
