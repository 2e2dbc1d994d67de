"""The grammar mask ignores the row stride of the logits, and masks the wrong tokens.

Version: SGLang 1.0.1.
Expected: Each of the two rows allows one token.
Actual: The second row is not masked.

Cause: `apply_token_bitmask_inplace_triton` passes the width of the logits to its kernel as their row stride.
The logits processor crops a padded vocabulary with a slice, and copies it only to convert it to float32 or to
fill a graph's buffer.

Reached by: `--enable-fp32-lm-head` with a padded vocabulary and several rows outside a CUDA graph.
"""

import torch
from sglang.kernels.ops.grammar.bitmask_ops import apply_token_bitmask_inplace_triton

logits = torch.zeros(2, 64, device="cuda")[:, :32]
only_token_0 = torch.ones(2, 1, dtype=torch.int32, device="cuda")
apply_token_bitmask_inplace_triton(logits, only_token_0)
expected = [1, 1]
actual = logits.isfinite().sum(1).tolist()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
