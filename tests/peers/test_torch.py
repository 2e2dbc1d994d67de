"""What torch targets return and raise, on the CPU and on a GPU."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import torch
from runs import WARPSIFT

NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="this machine has no GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=NEEDS_GPU)]

RESULTS = """
import os, torch, warpsift

def mistake(value):
    return value if "FIXED" not in os.environ else 0 * value

def drawn(logits, seed):
    generator = torch.Generator(logits.device).manual_seed(seed)
    return torch.multinomial(logits.double().softmax(1), 1, generator=generator)[:, 0]

@warpsift.target("sampler.sample", scalars=["seed"])
def too_high(logits, seed):
    return drawn(logits, seed) + mistake(2**32)

@warpsift.target("sampler.sample", scalars=["seed"])
def fraction(logits, seed):
    return drawn(logits, seed).double() + mistake(0.9)

@warpsift.target("sampler.filter")
def imaginary(logits):
    return torch.complex(logits, torch.full_like(logits, mistake(1.0)))
"""

ERRORS = """
import torch, warpsift

@torch.library.custom_op("mine::copy", mutates_args=(), device_types="cuda")
def cuda_copy(logits: torch.Tensor) -> torch.Tensor:
    return logits.clone()

@warpsift.target("sampler.filter")
def gpu_op(logits):
    return cuda_copy(logits)

@warpsift.target("sampler.filter")
def gpu_assert(logits):
    assert logits.is_cuda
    return logits

@warpsift.target("sampler.filter")
def gpu_move(logits):
    return logits.cuda()

@warpsift.target("sampler.filter")
def huge(logits):
    return logits.new_empty(2**50)
"""

OVERRUN = """
import os, torch, triton, triton.language as tl, warpsift

@triton.jit(do_not_specialize=["place"])
def poke(scratch, place):
    tl.store(scratch + place, 1.0)

@warpsift.target("sampler.filter", capturable=True)
def copy(logits):
    poke[(1,)](logits.new_empty(128), 127 if "FIXED" in os.environ else 130)
    return logits.clone()
"""


def run(folder, *words, **environment):
    return subprocess.run(words, cwd=folder, env=os.environ | environment, capture_output=True, text=True)


def search(folder, source, *words, **environment):
    """The exit code and the report of a small search of `source`."""
    (folder / "mine.py").write_text(source)
    (folder / "none").mkdir(exist_ok=True)
    flags = ["--target=mine.py", f"--python={sys.executable}", "--corpus=none", "--jobs=1"]
    done = run(folder, WARPSIFT, *words, *flags, "--max-elements=500", "--shrink-time=1s", **environment)
    print(done.stdout, done.stderr)
    return done.returncode, json.loads((folder / "warpsift-out/report.json").read_text())


@pytest.mark.parametrize("device", DEVICES)
def test_a_conversion_repairs_no_result(device, tmp_path):
    words = ["check", f"--device={device}", "--cases=5"]
    assert search(tmp_path, RESULTS, *words, FIXED="1")[0] == 0
    _, report = search(tmp_path, RESULTS, *words)
    found = {finding["entry"]: finding for finding in report["findings"] if finding["check"] == "oracle"}
    assert set(found) == {"too_high", "fraction", "imaginary"}

    flags = ["--target=mine.py", f"--python={sys.executable}", f"--device={device}"]
    files = [
        run(tmp_path, WARPSIFT, "repro", f["id"], *flags).stdout.splitlines()[-1] for f in found.values()
    ]
    assert "3 failed" in run(tmp_path, sys.executable, "-m", "pytest", *files).stdout
    assert "3 passed" in run(tmp_path, sys.executable, "-m", "pytest", *files, FIXED="1").stdout


@pytest.mark.parametrize("device", DEVICES)
def test_code_for_a_gpu_runs_and_a_lack_of_memory_is_no_finding(device, tmp_path):
    status, report = search(tmp_path, ERRORS, "check", f"--device={device}", "--cases=3")
    assert (status, report["findings"]) == (3, [])
    stopped = {entry["name"] for entry in report["entries"] if entry["not_runnable"]}
    assert stopped == {"huge"}


@NEEDS_GPU
@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="compute-sanitizer is not on the PATH")
def test_memcheck_sees_the_end_of_a_tensor_that_torch_allocated(tmp_path):
    # The sanitizers' workers must start before the campaign ends, so only the clock can bound it.
    words = ["fuzz", "--device=cuda", "--sanitize", "--fail-fast", "--time=60s"]
    _, report = search(tmp_path, OVERRUN, *words)
    assert [finding["rule"] for finding in report["findings"]] == ["memcheck-out-of-bounds"]
    status, report = search(tmp_path, OVERRUN, *words, FIXED="1")
    assert status == 0 and report["entries"][0]["reach"]["sanitized"] > 0
