"""`rotary_embedding` steps from one head of the key to the next by the query's stride.

It then rotates the wrong elements, or memory past the key.

vLLM 0.35.0. It takes a query that is a slice of wider heads, with a key of several heads that is not.
"""

import torch
from vllm import _custom_ops as ops

query = torch.ones(1, 2, 4, device="cuda")[:, :, :2]
memory = torch.ones(1, 4, 2, device="cuda")
key = memory[:, :2]
half_turn = torch.tensor([[-1.0, 0.0]], device="cuda")
ops.rotary_embedding(torch.tensor([0], device="cuda"), query, key, 2, half_turn, True)
assert memory[0, :, 0].tolist() == [-1, -1, 1, 1], memory
