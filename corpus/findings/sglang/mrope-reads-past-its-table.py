"""Interleaved mrope reads past the end of its table.

Version: SGLang 1.0.1.
Expected: The kernel reads only the table.
Actual: It reads up to 128 bytes past the end. It discards what it reads, so the values are right.

Cause: The interleaved path of `triton_mrope_fused` reads half a head's worth of each table row, even if less
of the head rotates. It discards the surplus, so no value is wrong.

Reached by: the last position of a model that rotates part of each head, such as Qwen3.5 off its fused path.

Only `compute-sanitizer --tool memcheck` shows the read, so this script runs the call under that tool, which
must be on the PATH.
"""

import os
import subprocess
import sys

CALL = """
import torch
from sglang.kernels.ops.attention.rotary_triton import triton_mrope_fused
query, key = torch.ones(1, 128, device="cuda"), torch.ones(1, 128, device="cuda")
table = torch.ones(1, 64, device="cuda")
positions = torch.zeros(3, 1, dtype=torch.int64, device="cuda")
triton_mrope_fused(query, key, table, positions, [12, 10, 10], 128, 64, True, False, True, None)
torch.cuda.synchronize()
"""
# Without torch's cache, each tensor is an allocation of its own size.
os.environ["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"
command = ["compute-sanitizer", "--tool", "memcheck", sys.executable, "-c", CALL]
run = subprocess.run(command, capture_output=True, text=True, check=False)
reads = run.stdout.count("Invalid __global__ read")
if run.returncode != 0 and not reads:
    print(run.stdout, run.stderr)
    raise SystemExit(2)
expected = "0 invalid reads"
actual = f"{reads} invalid reads"

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
