"""The grammar mask writes before the logits for a row past 2^31 elements.

Version: vLLM 0.35.0.
Expected: The grammar allows one token of the last row.
Actual: The row keeps all 32 tokens, and memory before the logits is masked.

Cause: `_apply_grammar_bitmask_kernel` multiplies the row by its stride in int32.

Not known to be reached: it needs over 8,192 rows of logits at a vocabulary of 262,144.

This script needs 17 GiB of GPU memory.
"""

from types import SimpleNamespace

import numpy
import torch
from vllm.v1.worker.gpu.structured_outputs import StructuredOutputsWorker

# Row 2 begins 2^31 elements after row 0. The wrapped offset points at the start of `memory`.
memory = torch.empty(2**32 + 32, device="cuda")
logits = memory.as_strided((3, 32), (2**30, 1), 2**31).zero_()
batch = SimpleNamespace(req_ids=["a", "b", "c"], cu_num_logits=torch.arange(4, device="cuda").int())
worker = StructuredOutputsWorker(1, 32, logits.device, mask_stride=1)
worker.apply_grammar_bitmask(logits, batch, ["c"], numpy.array([[1]], dtype=numpy.int32))
expected = 1
actual = logits[2].isfinite().sum().item()

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
