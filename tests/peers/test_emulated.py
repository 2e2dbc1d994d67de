"""Triton kernels and extensions, compiled, on the emulator. The extensions also run on a GPU."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from runs import check, command, passed

TARGETS = Path(__file__).with_name("targets")
SMALL = ["--max-elements=3000"]


def test_each_fault_of_a_triton_kernel_is_found_and_its_twin_passes(tmp_path, monkeypatch):
    file = TARGETS / "triton_kernels.py"
    report = check(tmp_path, file, cases=12, flags=SMALL)
    found = {finding["entry"]: finding for finding in report["findings"]}
    assert {entry: finding["check"] for entry, finding in found.items()} == {
        "no_barrier": "race",
        "short_scratch": "memory",
        "gpu_path": "oracle",
        "last_configuration": "oracle",
        "interpreted": "oracle",
    }
    line = next(n for n, text in enumerate(file.read_text().splitlines(), 1) if text.endswith("# The race."))
    assert f"triton_kernels.py:{line}" in found["no_barrier"]["summary"]
    assert "block=64" in found["last_configuration"]["summary"]
    (note,) = [note for note in report["notes"] if "interpreter" in note]
    assert "with_a_texture" in note and "txq" in note

    monkeypatch.setenv("FIXED", "1")
    assert set(passed(check(tmp_path, file, cases=12, flags=SMALL)).values()) == {12}


@pytest.mark.parametrize("binding", ["aten", "pybind", "tvm_ffi"])
def test_an_extension_runs_and_its_overrun_is_found(binding, tmp_path, monkeypatch):
    monkeypatch.setenv("BINDING", binding)
    (finding,) = check(tmp_path, f"{TARGETS}/extension.py:copied", cases=5, flags=SMALL)["findings"]
    assert finding["rule"] == "out-of-bounds" and "copy.cu:" in finding["summary"]
    monkeypatch.setenv("FIXED", "1")
    assert passed(check(tmp_path, f"{TARGETS}/extension.py:copied", cases=20, flags=SMALL)) == {"copied": 20}


@pytest.mark.parametrize("binding", ["aten", "tvm_ffi"])
def test_the_repro_of_an_extension_is_for_a_gpu(binding, tmp_path, monkeypatch):
    monkeypatch.setenv("BINDING", binding)
    monkeypatch.setenv("FIXED", "1")
    target = TARGETS / "extension.py"
    (finding,) = check(tmp_path, f"{target}:negated", cases=3, flags=SMALL)["findings"]
    command("repro", tmp_path / "out" / finding["case"], f"--target={target}", f"--out={tmp_path}")
    (file,) = tmp_path.glob("**/test_*.py")
    ran = subprocess.run([sys.executable, "-m", "pytest", "--tb=line", file], capture_output=True, text=True)
    assert (": assert " if torch.cuda.is_available() else "1 skipped") in ran.stdout, ran.stdout


@pytest.mark.skipif(not torch.cuda.is_available(), reason="this machine has no GPU")
@pytest.mark.parametrize("binding", ["aten", "pybind", "tvm_ffi"])
def test_an_extension_runs_on_a_gpu(binding, tmp_path, monkeypatch):
    monkeypatch.setenv("BINDING", binding)
    monkeypatch.setenv("FIXED", "1")
    report = check(tmp_path, f"{TARGETS}/extension.py:copied", cases=50, flags=[*SMALL, "--device=cuda"])
    assert passed(report) == {"copied": 50}


@pytest.mark.parametrize(("runtime", "reaches"), [("shared", True), ("static", False)])
def test_a_launch_that_misses_the_emulator_stops_the_run(runtime, reaches, tmp_path):
    nvcc = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "bin/nvcc")
    flags = ["-shared", "-Xcompiler=-fPIC", "--no-compress", "-arch=compute_90", f"-cudart={runtime}"]
    subprocess.run([nvcc, *flags, TARGETS / "copy.cu", "-o", tmp_path / "copy.so"], check=True)
    (tmp_path / "mine.py").write_text(f"""
import ctypes, torch, warpsift
launch = ctypes.CDLL("{tmp_path}/copy.so")._Z11launch_copyPKvPvlP11CUstream_st

@warpsift.target("sampler.filter")
def copied(logits):
    launch(*map(ctypes.c_uint64, (logits.data_ptr(), logits.data_ptr(), logits.numel(), 0)))
    return logits
""")
    if reaches:
        assert passed(check(tmp_path, tmp_path / "mine.py", cases=3)) == {"copied": 3}
    else:
        with pytest.raises(AssertionError, match="-cudart"):
            check(tmp_path, tmp_path / "mine.py", cases=3)
