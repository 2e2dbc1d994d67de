"""The pytest files that `repro` writes for the adapters."""

import os
import subprocess
import sys

import pytest
from fixes import MEGATRON_GUARD_INHERITED_BLOCKS, VLLM_SURVIVOR_COUNT, scratch_copy
from runs import FINDINGS, command

VLLM = ("vllm", "vllm")
MEGATRON = ("megatron-core", "megatron/core")


@pytest.mark.parametrize(
    ("target", "case", "package", "fix"),
    [
        ("vllm:triton.top_k", "vllm/top-k-keeps-a-close-runner-up", VLLM, VLLM_SURVIVOR_COUNT),
        (
            "megatron:kv.context.lru",
            "megatron/inherited-block-is-rewritten",
            MEGATRON,
            MEGATRON_GUARD_INHERITED_BLOCKS,
        ),
    ],
    ids=["survivor count", "inherited block"],
)
def test_a_repro_breaks_its_assertion_until_the_library_is_fixed(target, case, package, fix, tmp_path):
    exported = command("repro", FINDINGS / f"{case}.json", f"--target={target}", f"--out={tmp_path}")
    assert exported.stderr == ""
    (file,) = tmp_path.glob("**/test_*.py")
    assert "import warpsift" not in file.read_text()

    def run(**environment):
        words = [sys.executable, "-m", "pytest", "--tb=line", file]
        return subprocess.run(
            words, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True, check=False
        )

    installed = run()
    assert f"{file.name}:" in installed.stdout and ": assert " in installed.stdout, installed.stdout
    fixed = run(PYTHONPATH=str(scratch_copy(tmp_path / "fixed", *package, fix)))
    assert "1 passed" in fixed.stdout, fixed.stdout
