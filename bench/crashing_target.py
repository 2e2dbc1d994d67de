"""A torch top-k mask that crashes its process once the vocabulary has 37 tokens."""

import ctypes

import torch

import warpsift


@warpsift.target("sampler.filter", top_k_ties="keep_all")
def mask(logits: torch.Tensor, top_k: torch.Tensor) -> torch.Tensor:
    vocab = logits.shape[1]
    if vocab >= 37:
        ctypes.string_at(0)
    kept = torch.where(top_k > 0, top_k, vocab).clamp(max=vocab).long()
    least = logits.sort(dim=1, descending=True).values.gather(1, kept[:, None] - 1)
    return logits.masked_fill(logits < least, -torch.inf)
