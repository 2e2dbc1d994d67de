"""`apply_logit_bias` masks an allowed token in a race.

Version: vLLM 0.23.0. 0.26.0 has fixed it.
Expected: Every allowed token keeps its logit.
Actual: An allowed token may become -inf. This script shows it on an H200.

Cause: `_bias_kernel` saves the allowed logits, masks the row and restores them, with no barrier between the
steps.

Reached by: a request with `allowed_token_ids`.

Already reported: https://github.com/vllm-project/vllm/issues/46245

The race is in global memory, which no tool of compute-sanitizer checks, and it need not show in every run.
"""

import torch
from vllm.v1.worker.gpu.sample.logit_bias import apply_logit_bias

rows, vocab, width = 4096, 32000, 1024
zero = torch.zeros(1, dtype=torch.int32, device="cuda")
request = zero.repeat(rows)
allowed = torch.randperm(vocab, device="cuda")[None, :width].int()
wrong = 0
for _ in range(100):
    logits = torch.zeros(rows, vocab, device="cuda")
    lists = zero + width, allowed, zero, allowed, allowed.float()
    apply_logit_bias(logits, request, request, *lists, zero, zero, zero[None])
    wrong += (logits[:, allowed[0]] != 0).sum().item()
expected = "0 wrong logits"
actual = f"{wrong} wrong logits"

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
