"""`decode_attention_fwd` gives query heads the wrong KV head in groups of over 16.

Version: vLLM 0.35.0.
Expected: The first 17 query heads read KV head 0, and the other 17 read KV head 1.
Actual: Some heads read the other KV head.

Cause: A program takes 16 query heads, counted from the first of all, but finds its KV head as if each group
began a new program. That is wrong for a group that is over 16 and no multiple of 16.

Not reached in practice: only the MLA backends call it, and they have one KV head.
"""

import torch
from vllm.v1.attention.ops.triton_decode_attention import decode_attention_fwd

group, size = 17, 32
query = torch.zeros(1, 2 * group, size, device="cuda")
# Each KV head's values are its own number.
cache = torch.arange(2.0, device="cuda")[:, None].expand(1, 16, 2, size).contiguous()
out, lse = torch.empty_like(query), query.new_empty(1, 2 * group)
table = torch.zeros(1, 1, dtype=torch.int32, device="cuda")
partial = query.new_empty(1, 2 * group, 1, size + 1)
decode_attention_fwd(query, cache, cache, out, lse, table, table[0] + 1, partial, 1, 1.0, page_size=16)
expected = [0] * group + [1] * group
actual = out[0, :, 0].round().int().tolist()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
