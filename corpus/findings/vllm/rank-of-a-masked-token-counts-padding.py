"""A token whose logit is -inf gets a rank past the vocabulary.

Version: vLLM 0.26.0, 0.35.0, 0.36.0. 0.26.0 and 0.36.0 are listed from their sources.
Expected: The lesser of two tokens has rank 2.
Actual: Its rank is far above 2.

Cause: `_ranks_kernel` pads its last tile of 8,192 with -inf, and counts all logits that are at least the
token's.

Reached by: the log-probs of a prompt that has a token which the model masks.
"""

import torch
from vllm.v1.worker.gpu.sample.logprob import compute_topk_scores

logits = torch.tensor([[0, -torch.inf]], device="cuda")
expected = 2
actual = compute_topk_scores(logits, 0, torch.tensor([1], device="cuda")).selected_token_ranks.item()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
