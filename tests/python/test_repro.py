"""Standalone repros fail on the bug and pass on the fix, with no warpsift."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from team import WARPSIFT

LIBRARY = WARPSIFT.parents[1] / "lib/warpsift"
TOOLKIT = Path(shutil.which("nvcc")).resolve().parents[1]


def exported(team, *flags):
    (finding, *_) = team.run("check", "--fail-fast", *flags).findings
    ran = team.say("repro", finding["id"], *(flag for flag in flags if not flag.startswith("--op")))
    assert ran.exit_code == 0, ran.output
    return team.folder / ran.output.splitlines()[-1]


def compiled(source):
    """Gives a function that runs the program on a plugin. The emulator stands in for a GPU's runtime."""
    assert "#include <warpsift" not in source.read_text()
    program, runtime = source.with_suffix(""), LIBRARY / "emulator/libcudart.so.13"
    flags = ["-std=c++17", f"-I{TOOLKIT}/include", runtime, f"-Wl,-rpath,{runtime.parent}", "-ldl"]
    # A sanitized emulator needs its runtime in the program.
    flags += ["-fsanitize=address"] if b"libasan" in runtime.read_bytes() else []
    subprocess.run(["c++", source, "-o", program, *flags], check=True)
    return lambda plugin: subprocess.run([program, plugin], cwd=source.parent).returncode


@pytest.mark.parametrize("bug", ["splits-ties", "writes-gap", "changes-input", "refuses", "aborts"])
def test_a_plugins_finding_is_a_cpp_file(team, bug):
    run = compiled(exported(team, f"--target={team.plugin(bug)}"))
    assert run(team.folder / f"{bug}.so") == (-6 if bug == "aborts" else 1)
    assert run(team.folder / "kernel.so") == 0


@pytest.mark.parametrize(("bug", "check"), [("reads-padding", "padding"), ("freezes-count", "graph")])
def test_a_finding_that_needs_padding_or_a_graph_is_a_cpp_file_too(team, bug, check):
    run = compiled(exported(team, f"--target={team.plugin(bug)}"))
    assert team.report("warpsift-out")["findings"][0]["check"] == check
    assert (run(team.folder / f"{bug}.so"), run(team.folder / "kernel.so")) == (1, 0)


@pytest.mark.parametrize("fault", ["greedy-tie", "inherited-block-rewrite"])
def test_a_headline_faults_repro_passes_on_the_bundled_kernels(team, fault):
    run = compiled(exported(team, f"--target=fault:{fault}"))
    assert (run(LIBRARY / f"faults/{fault}.so"), run(LIBRARY / "builtin.so")) == (1, 0)


KERNEL = """
import os
import numpy as np
import warpsift

@warpsift.target("sampler.filter", arrays="numpy", top_k_ties="keep_all", layouts=["row_stride"])
def mask(logits, top_k):
    kth = np.take_along_axis(np.sort(logits), logits.shape[1] - top_k[:, None], 1)
    out = np.where(logits < kth, -np.inf, logits)
    if logits.shape[1] > 2:
        {mistake}
    return out
"""
MISTAKES = {
    "oracle": "out[logits == kth] = -np.inf",
    "memory": "logits[-1, 2] = 7",
    "error": 'raise ValueError(\'"""\\\\n\\\\\\\\\')',
    "crash": "os._exit(9)",
}


@pytest.mark.parametrize("check", MISTAKES)
def test_a_python_targets_finding_is_a_pytest_file(team, check):
    def outcome():
        environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
        command = [sys.executable, "-B", "-m", "pytest", "-q", file]
        return subprocess.run(command, cwd=team.folder, env=environment).returncode

    (team.folder / "mine.py").write_text(KERNEL.format(mistake=MISTAKES[check]))
    file = exported(team, "--target=mine.py", f"--python={sys.executable}")
    assert team.report("warpsift-out")["findings"][0]["check"] == check
    assert outcome() == (9 if check == "crash" else 1)
    (team.folder / "mine.py").write_text(KERNEL.format(mistake="pass"))
    assert outcome() == 0


def test_a_finding_that_no_one_call_shows_has_no_repro_and_says_so(team):
    team.bugs = "races"
    (finding,) = team.run("check", "--fail-fast").findings
    ran = team.say("repro", finding["id"])
    assert (ran.exit_code, "its check is race" in ran.output) == (3, True)
