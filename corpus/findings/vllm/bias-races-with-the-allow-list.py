"""`apply_logit_bias` can lose a bias, or an allowed token, when a request has an allow-list and biases.

The kernel masks the row, restores the allowed logits and adds the biases. No barrier follows the restoring
store, so a warp can read a logit that another has yet to restore, and write -inf back or be overwritten.

vLLM 0.35.0; 0.26.0 and 0.36.0 have no barrier there either. It takes a list of over 32 tokens. As a race, it
need not show in every run.
"""

import torch
from vllm.v1.worker.gpu.sample.logit_bias import apply_logit_bias

rows, vocab, width = 4096, 32000, 1024
zero = torch.zeros(1, dtype=torch.int32, device="cuda")
request = zero.repeat(rows)
allowed = torch.randperm(vocab, device="cuda")[None, :width].int()
biased, ones = allowed.flip(1), torch.ones(1, width, device="cuda")
for _ in range(100):
    logits = torch.zeros(rows, vocab, device="cuda")
    lists = zero + width, allowed, zero + width, biased, ones
    apply_logit_bias(logits, request, request, *lists, zero, zero, zero, zero[None])
    wrong = (logits[:, allowed[0]] != 1).sum().item()
    assert wrong == 0, f"{wrong} allowed logits are not 0 + 1"
