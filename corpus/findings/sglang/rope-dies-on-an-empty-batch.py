"""`rotary_embedding` kills the process with SIGFPE if the batch is empty.

Its launcher divides the size of the query by the number of tokens.

SGLang 1.0.1. It takes a head size other than 64, 128, 256 and 512, and a model that runs an empty step.
"""

import torch
from sglang.kernels.ops.attention.rope import rotary_embedding

positions = torch.zeros(0, dtype=torch.int64, device="cuda")
query = torch.zeros(0, 1, 96, dtype=torch.bfloat16, device="cuda")
rotary_embedding(positions, query, None, 96, query.new_zeros(1, 96))
