"""`apply_logit_bias` loses a bias or an allowed token in a race.

Version: vLLM 0.26.0, 0.35.0, 0.36.0. 0.26.0 and 0.36.0 are listed from their sources.
Expected: Every allowed token has the logit 0 + 1.
Actual: Some lose their bias, and some stay -inf.

Cause: `_bias_kernel` masks the row, restores the allowed logits and adds the biases. No barrier follows the
restoring store, so a warp can read a logit that another has yet to restore, and then write -inf back or be
overwritten.

Reached by: a request with `logit_bias` and over 32 `allowed_token_ids`.

The race is in global memory, which no tool of compute-sanitizer checks, and it need not show in every run.
"""

import torch
from vllm.v1.worker.gpu.sample.logit_bias import apply_logit_bias

rows, vocab, width = 4096, 32000, 1024
zero = torch.zeros(1, dtype=torch.int32, device="cuda")
request = zero.repeat(rows)
allowed = torch.randperm(vocab, device="cuda")[None, :width].int()
biased, ones = allowed.flip(1), torch.ones(1, width, device="cuda")
wrong = 0
for _ in range(100):
    logits = torch.zeros(rows, vocab, device="cuda")
    lists = zero + width, allowed, zero + width, biased, ones
    apply_logit_bias(logits, request, request, *lists, zero, zero, zero, zero[None])
    wrong += (logits[:, allowed[0]] != 1).sum().item()
expected = "0 wrong logits"
actual = f"{wrong} wrong logits"

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
