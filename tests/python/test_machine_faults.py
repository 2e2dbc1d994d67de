"""An exception that blames the machine is exit 3, and one that blames the kernel is a finding."""

import errno
import sys

import pytest

from warpsift import _host
from warpsift._machine_faults import machine_fault_in

TARGET = """
import os, pathlib, warpsift

@warpsift.target("sampler.filter", arrays="numpy")
def copy(logits):
    with pathlib.Path("workers").open("a") as log:
        print(os.getpid(), file=log)
    {statement}
    return logits
"""


def check(team, statement):
    (team.folder / "mine.py").write_text(TARGET.format(statement=statement))
    flags = [f"--python={sys.executable}", "--cases=3", "--max-elements=100", "--shrink-time=1s"]
    return team.run("check", "--target=mine.py", *flags)


@pytest.mark.parametrize(
    "message",
    [
        "CUDA error: no kernel image is available for execution on the device\nAnd some advice.",
        "CUDA error: the provided PTX was compiled with an unsupported toolchain.",
        "CUDA out of memory. Tried to allocate 2.00 GiB.",
        "Could not run '_C::top_k' with arguments from the 'CPU' backend.",
    ],
)
def test_a_fault_of_the_machine_is_exit_3_and_is_quoted(team, message):
    ran = check(team, f"raise RuntimeError({message!r})")
    assert (ran.exit_code, ran.findings) == (3, [])
    assert message[:30] in ran.output


def test_a_fault_of_the_machine_is_seen_through_an_exception_that_wraps_it(team):
    ran = check(team, "raise ValueError('the launch failed') from RuntimeError('CUDA error 222')")
    assert (ran.exit_code, ran.findings) == (3, [])


@pytest.mark.parametrize(
    "statement",
    [
        "raise RuntimeError('CUDA error: invalid configuration argument')",
        "raise RuntimeError('the block table is out of memory')",
        "[][0] if 'CUDA error: out of memory' else None",
    ],
)
def test_any_other_exception_is_a_finding(team, statement):
    ran = check(team, statement)
    assert (ran.exit_code, {finding["rule"] for finding in ran.findings}) == (1, {"refused"})


def test_a_worker_serves_no_call_after_a_sticky_error(team):
    check(team, "raise RuntimeError('CUDA error: tensor memory not completely freed')")
    workers = (team.folder / "workers").read_text().split()
    assert len(workers) == len(set(workers)) > 1


@pytest.mark.parametrize(
    "error",
    [
        RuntimeError("logits must be a CUDA tensor"),
        RuntimeError("Expected logits.is_cuda() to be true, but got false."),
        ValueError("Pointer argument (at 0) cannot be accessed from Triton (cpu tensor?)"),
        NotImplementedError("top_k is only supported on CUDA"),
    ],
)
def test_asking_for_a_gpu_blames_the_machine_only_if_it_has_none(error, monkeypatch):
    assert "needs a GPU" in machine_fault_in(error)
    monkeypatch.setattr(_host, "_device", "cuda")
    assert machine_fault_in(error) is None


def test_a_full_disk_blames_the_machine_and_a_missing_file_does_not():
    assert machine_fault_in(OSError(errno.ENOSPC, "No space left on device")) == "out of disk space"
    assert machine_fault_in(OSError(errno.ENOENT, "No such file or directory")) is None


def test_an_error_that_was_only_being_handled_excuses_nothing():
    error = IndexError("row 3")
    error.__context__ = ImportError("No module named 'fast_path'")
    assert machine_fault_in(error) is None
