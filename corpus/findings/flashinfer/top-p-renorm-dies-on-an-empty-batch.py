"""`top_p_renorm_probs` kills the process with SIGFPE on an empty batch.

Version: FlashInfer 0.6.18, 0.7.8.
Expected: The call returns an empty tensor.
Actual: The process dies of SIGFPE, which Python reports as exit status -8.

Cause: From 2,048 tokens on, `CalcAirTopPBlockNum` in `air_top_p.cuh` divides an integer by the number of rows
on the host.

Not known to be reached: it needs an engine that does not skip an empty step.
"""

import subprocess
import sys

CALL = """
import torch
from flashinfer.sampling import top_p_renorm_probs
top_p_renorm_probs(torch.empty(0, 2048, device="cuda"), 0.9)
"""
expected = "exit status 0"
actual = f"exit status {subprocess.run([sys.executable, '-c', CALL], check=False).returncode}"

print(f"expected: {expected}\nactual:   {actual}")
raise SystemExit(0 if actual == expected else 1)
