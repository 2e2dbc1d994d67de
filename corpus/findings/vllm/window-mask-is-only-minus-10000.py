"""Paged decode attends to keys outside the window when scores are below -10,000.

Version: vLLM 0.35.0.
Expected: A window of one key gives that key's value, 1.
Actual: The output is 0, the value of the keys outside the window.

Cause: The decode kernel of `chunked_prefill_paged_decode` masks keys outside the window with -10,000 and not
with -inf.

Not known to be reached: it needs scores near -10,000.
"""

import torch
from vllm.v1.attention.ops.chunked_prefill_paged_decode import chunked_prefill_paged_decode

# Every score is 32 * 64 * -64 / 8 = -16,384. Only the last of the three tokens has a value of 1.
query = torch.full((1, 1, 32), 64, dtype=torch.half, device="cuda")
keys, values = query.new_full((2, 1, 4, 16, 8), -64), query.new_zeros(2, 1, 32, 16)
values[0, :, :, 2] = 1
starts = torch.tensor([0, 1], dtype=torch.int32, device="cuda")
table, lengths = starts[None], 3 * starts[1:]
out, one = torch.empty_like(query), torch.ones((), device="cuda")
batch = table, starts, lengths, 3, 1
chunked_prefill_paged_decode(
    query, None, None, out, "auto", keys, values, *batch, one, one, sliding_window=1, sm_scale=0.125
)
expected = 1
actual = out[0, 0, 0].item()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
