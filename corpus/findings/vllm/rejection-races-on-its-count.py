"""`rejection_sample` races on its count of tokens.

Version: vLLM 0.26.0. 0.35.0 launches one warp for this reason.
Expected: Each request accepts its draft, and emits that token and a bonus token.
Actual: A late warp may read the incremented count, and then read past the end of the mapping. A CPU emulator
that checks the PTX memory model reports the race. No GPU has been seen to give a wrong result.

Cause: Each warp of `_insert_resampled_kernel` reads the count, and the first one increments it, with no
barrier between. A late warp then reads past the end of the mapping.

Reached by: speculative decoding in the second model runner.

The race is in global memory, which no tool of compute-sanitizer checks, so an exit status of 0 does not show
that it is gone. If the last request loses the race, `compute-sanitizer --tool memcheck` shows the stray read.
Set `PYTORCH_NO_CUDA_MEMORY_CACHING=1` for that.
"""

import torch
from vllm.v1.worker.gpu.spec_decode.rejection_sampler_utils import rejection_sample

requests = 1024
ids = torch.arange(requests, dtype=torch.int32, device="cuda")
steps = torch.arange(2, dtype=torch.int32, device="cuda").repeat(requests)
starts = 2 * torch.arange(requests + 1, dtype=torch.int32, device="cuda")
logits = torch.zeros(2 * requests, 64, device="cuda")
logits[:, 7] = 1
drafts = torch.full_like(steps, 7)
greedy = torch.zeros(requests, device="cuda")
batch = starts, steps.long(), ids, ids.repeat_interleave(2), steps
wrong = 0
for _ in range(1000):
    tokens, counts = rejection_sample(logits, None, drafts, *batch, greedy, ids.long(), 1)
    wrong += ((tokens != 7).any(1) | (counts != 2)).sum().item()
expected = "0 wrong requests"
actual = f"{wrong} wrong requests"

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
