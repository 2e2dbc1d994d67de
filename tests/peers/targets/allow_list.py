"""vLLM's logit bias with an allow-list of every token, which must leave the logits as they are."""

import torch
from vllm.v1.worker.gpu.sample.logit_bias import apply_logit_bias

import warpsift


@warpsift.target("sampler.filter", in_place=True, limits={"vocab": {"max": 1024}})
def allow_all(logits):
    rows, vocab = logits.shape
    none = logits.new_zeros(1, dtype=torch.int32)
    allowed = torch.arange(vocab, dtype=torch.int32, device=logits.device).flip(0)[None]
    request = none.repeat(rows)
    biases, stops = (none, none[None], none[None].float()), (none, none, none[None])
    apply_logit_bias(logits, request, request, none + vocab, allowed, *biases, *stops)
    return logits
