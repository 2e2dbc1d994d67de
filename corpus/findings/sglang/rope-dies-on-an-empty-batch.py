"""`rotary_embedding` kills the process with SIGFPE on an empty batch.

Version: SGLang 1.0.1.
Expected: The call returns and does nothing.
Actual: The process dies of SIGFPE, which Python reports as exit status -8.

Cause: The launcher divides the size of the query by the number of tokens.

Not known to be reached: it needs an empty step, and a head size other than 64, 128, 256 and 512.
"""

import subprocess
import sys

CALL = """
import torch
from sglang.kernels.ops.attention.rope import rotary_embedding
positions = torch.zeros(0, dtype=torch.int64, device="cuda")
query = torch.zeros(0, 1, 96, dtype=torch.bfloat16, device="cuda")
rotary_embedding(positions, query, None, 96, query.new_zeros(1, 96))
"""
expected = "exit status 0"
actual = f"exit status {subprocess.run([sys.executable, '-c', CALL], check=False).returncode}"

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
