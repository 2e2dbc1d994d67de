"""A sequence bias in the form of a list cannot name token 0.

The check of a list asks for ids above 0, and that of the older form, a dict, for ids of at least 0.
Token 0 is "!" for GPT-2, Llama 3 and Qwen. It is in 5.17.0, and needs no GPU.
"""

import torch
from transformers import SequenceBiasLogitsProcessor

for bias in ({(0,): -1.0}, [[[0], -1.0]]):
    try:
        biased = SequenceBiasLogitsProcessor(bias)(torch.tensor([[1]]), torch.zeros(1, 2)).tolist()
    except ValueError as error:
        biased = error
    assert biased == [[-1.0, 0.0]], biased
