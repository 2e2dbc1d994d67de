"""`top_p_renorm_probs` kills its process with SIGFPE on a batch of no rows.

From 2,048 tokens on, `CalcAirTopPBlockNum` in air_top_p.cuh divides an integer by the number of rows on the
host. It is in 0.6.18 and 0.7.8.

Every real vocabulary is that large, so any model reaches it if its engine does not skip an empty step.
"""

import subprocess
import sys

CALL = """
import torch
from flashinfer.sampling import top_p_renorm_probs
top_p_renorm_probs(torch.empty(0, 2048, device="cuda"), 0.9)
"""
status = subprocess.run([sys.executable, "-c", CALL], check=False).returncode
assert status == 0, f"exit status {status}"
