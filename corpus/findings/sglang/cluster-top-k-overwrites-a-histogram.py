"""Top-k on a cluster overwrites a histogram that is still being read.

Version: SGLang 1.0.1.
Expected: The row's 246 best scores are selected.
Actual: A block may receive a damaged histogram. A CPU emulator that checks the PTX memory model reports the
race. No GPU has been seen to give a wrong result.

Cause: In `fine_path` of `topk_impl.cuh`, a block waits only for its own copy of block 0's bins, and then
stores its ties in block 0. The ties share memory with those bins, which other warps of block 0 may not yet
have sent.

Reached by: a sparse attention indexer that decodes a small batch with a long context and flat scores.

This script needs sm_90 or later. It repeats the call in the hope of a bad order, so an exit status of 0 does
not show that the race is gone. The race is in shared memory, so the tool to try is `compute-sanitizer --tool
racecheck`, which has not been seen to report it.
"""

import torch
from sglang.kernels.ops.attention.dsv4.topk import plan_topk_v2, topk_transform_paged_v2

torch.manual_seed(0)
length, top_k = 65536, 246
lengths = torch.tensor([length], dtype=torch.int32, device="cuda")
indices = torch.empty(1, top_k, dtype=torch.int32, device="cuda")
plan = plan_topk_v2(lengths)
wrong = 0
for _ in range(1000):
    scores = 10 + 0.0003 * torch.randn(1, length, device="cuda")
    topk_transform_paged_v2(scores.clone(), lengths, None, indices, 1, plan)
    chosen = scores[0, indices[0].clamp(0, length - 1)].sort(descending=True).values
    wrong += not torch.equal(chosen, scores[0].topk(top_k).values)
expected = "0 wrong selections"
actual = f"{wrong} wrong selections"

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
