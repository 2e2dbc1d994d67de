"""A token whose logit is -inf gets a rank past the vocabulary.

`_ranks_kernel` pads its last tile of 8,192 with -inf, and counts all logits that are at least the token's.

vLLM 0.35.0; 0.26.0 and 0.36.0 count in the same way. It takes the log-probs of a prompt that has a token
which the model masks.
"""

import torch
from vllm.v1.worker.gpu.sample.logprob import compute_topk_scores

logits = torch.tensor([[0, -torch.inf]], device="cuda")
rank = compute_topk_scores(logits, 0, torch.tensor([1], device="cuda")).selected_token_ranks.item()
assert rank == 2, rank
