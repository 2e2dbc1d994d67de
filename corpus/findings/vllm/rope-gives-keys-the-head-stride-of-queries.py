"""`rotary_embedding` steps through the key's heads by the query's stride.

Version: vLLM 0.35.0.
Expected: A half turn negates both heads of the key, and leaves the memory after them alone.
Actual: The second head is skipped, and memory past the key is rotated.

Cause: The rotary kernel uses the query's stride between heads for the key too.

Not known to be reached: it needs a query that is a slice of wider heads, and a key that is not.
"""

import torch
from vllm import _custom_ops as ops

query = torch.ones(1, 2, 4, device="cuda")[:, :, :2]
memory = torch.ones(1, 4, 2, device="cuda")
key = memory[:, :2]
half_turn = torch.tensor([[-1.0, 0.0]], device="cuda")
ops.rotary_embedding(torch.tensor([0], device="cuda"), query, key, 2, half_turn, True)
expected = [-1, -1, 1, 1]
actual = memory[0, :, 0].tolist()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
