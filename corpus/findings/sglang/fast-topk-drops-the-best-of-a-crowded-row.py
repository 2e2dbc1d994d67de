"""fast_topk leaves out the best scores when more than 4,096 lie close to the k-th.

The first pass bins scores by the top byte of their float16 value, so a bin spans a quarter of an octave. The
bin at the cut is copied to a buffer of 4,096 places, and the candidates that do not fit are dropped.

SGLang 0.5.23 and 1.0.1. The QSA indexer calls it by default with k = 512, so a long context with flat scores
reaches it. The newer topk_transform_paged rescans the row in this case.
"""

import torch
from sglang.kernels.ops.attention.fast_topk import fast_topk

scores = torch.linspace(1.0, 1.2, 16384, device="cuda")[None]
lengths = torch.tensor([16384], dtype=torch.int32, device="cuda")
right = int((fast_topk(scores, lengths, 512) >= 16384 - 512).sum())
assert right == 512, f"only {right} of the 512 best scores were selected"
