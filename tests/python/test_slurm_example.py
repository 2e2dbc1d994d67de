"""What examples/slurm/submit-night hands to sbatch. tests/slurm runs it on a real Slurm."""

import os
import subprocess
from pathlib import Path

import pytest

SUBMIT = Path(__file__).resolve().parents[2] / "examples/slurm/submit-night"


@pytest.mark.parametrize(
    "where", ["--account=ml --partition=gpu", "--account ml --partition gpu", "-A ml -pgpu --qos=low", ""]
)
def test_the_merge_job_gets_the_account_and_partition_but_no_gpu(where, tmp_path):
    sbatch = tmp_path / "sbatch"
    sbatch.write_text('#!/bin/sh\necho "$*" >>"$0.log"\necho 7\n')
    sbatch.chmod(0o755)
    resources = f"--gpus=1 {where} --time=8:00:00"
    environment = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}", "SHARD_RESOURCES": resources}
    subprocess.run([SUBMIT, tmp_path / "shared", "2"], env=environment, check=True)

    shards, merge = (tmp_path / "sbatch.log").read_text().splitlines()
    assert where in shards
    assert merge.split()[3:-3] == where.split()
