"""`top_p_renorm_probs` with p near 1 drops up to half of a flat row.

Version: FlashInfer 0.6.18, 0.7.8.
Expected: A top-p of 1, which engines pass for "off", keeps all 2,048 tokens of every row.
Actual: More than 100 of these 256 rows lose tokens, also with `is_deterministic=True`. With a top-p of
0.9999999 one row keeps only 997 tokens, and with 0.99999 no row loses any.

Cause: When rounding leaves the summed histogram short of the target, the search in `air_top_p.cuh` counts its
last group of buckets twice and stops at the first of them. It needs a vocabulary of at least 2,048.

Reached by: Megatron's log-probs with top-k on and top-p off, for a nearly flat row.
"""

import torch
from flashinfer.sampling import top_p_renorm_probs

torch.manual_seed(0)
probs = torch.softmax(torch.rand(256, 2048) * 1e-3, 1).cuda()
kept = (top_p_renorm_probs(probs, 1.0) > 0).sum(1)
expected = "0 rows lose tokens"
actual = f"{(kept < 2048).sum().item()} rows lose tokens"

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
