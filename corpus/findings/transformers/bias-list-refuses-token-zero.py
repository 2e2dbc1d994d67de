"""A `sequence_bias` in the form of a list refuses token 0.

Version: transformers 5.17.0.
Expected: The list [[[0], -1.0]] lowers the logit of token 0, as the dict {(0,): -1.0} does.
Actual: `SequenceBiasLogitsProcessor` raises a `ValueError`.

Cause: The check of a list asks for ids above 0, while that of the older form, a dict, asks for ids of at
least 0.

Reached by: a user who biases token 0, which is "!" for GPT-2, Llama 3 and Qwen.

This script needs no GPU.
"""

import torch
from transformers import SequenceBiasLogitsProcessor

prompt, logits = torch.tensor([[1]]), torch.zeros(1, 2)
expected = SequenceBiasLogitsProcessor({(0,): -1.0})(prompt, logits).tolist()
try:
    actual = SequenceBiasLogitsProcessor([[[0], -1.0]])(prompt, logits).tolist()
except ValueError as error:
    actual = error

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
