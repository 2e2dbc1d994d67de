"""`fast_topk` drops the best scores when over 4,096 lie close to the k-th.

Version: SGLang 0.5.23, 1.0.1.
Expected: The 512 best scores are selected.
Actual: Few or none of them are.

Cause: The first pass bins scores by the top byte of their float16 value, so a bin spans a quarter of an
octave. The bin at the cut is copied to a buffer of 4,096 places, and the candidates that do not fit are
dropped. The newer `topk_transform_paged` scans the row again in this situation.

Reached by: the QSA indexer, with a long context and flat scores.
"""

import torch
from sglang.kernels.ops.attention.fast_topk import fast_topk

scores = torch.linspace(1.0, 1.2, 16384, device="cuda")[None]
lengths = torch.tensor([16384], dtype=torch.int32, device="cuda")
right = int((fast_topk(scores, lengths, 512) >= 16384 - 512).sum())
expected = "512 of the best scores"
actual = f"{right} of the best scores"

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
