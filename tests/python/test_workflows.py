"""The example workflows for GitHub Actions."""

import os
import re
import subprocess
import textwrap

import pytest
from team import ROOT

HOSTED, GPU = ((ROOT / "examples/ci" / name).read_text() for name in ("warpsift.yml", "warpsift-gpu.yml"))


def events_of(workflow):
    return set(re.findall(r"^  (\w+):", re.search(r"^on:\n(( .*\n)+)", workflow, re.M)[1], re.M))


def test_only_a_workflow_that_a_pull_request_cannot_edit_asks_for_the_gpu():
    assert re.findall(r"runs-on:(.*)", HOSTED) == [" ubuntu-24.04"]
    assert events_of(GPU) == {"pull_request_target"}
    assert "if: github.event.pull_request.head.repo.full_name == github.repository" in GPU


def test_the_default_branch_saves_the_cache_that_both_workflows_restore():
    assert "push" in events_of(HOSTED) and "cache/save" in HOSTED
    assert len(set(re.findall(r"key: (warpsift.*)", HOSTED + GPU))) == 1


@pytest.mark.parametrize("workflow", [HOSTED, GPU], ids=["hosted", "gpu"])
@pytest.mark.parametrize(
    ("labels", "has_base", "added"),
    [
        ([], True, ["--baseline", "../base/targets.py"]),
        (["kernel-fix"], True, ["--baseline", "../base/targets.py", "--expect-fix"]),
        (["kernel-narrowing"], True, ["--baseline", "../base/targets.py", "--allow-narrowing"]),
        (["kernel-fix", "kernel-narrowing"], False, []),
    ],
)
def test_each_label_adds_its_flag(workflow, labels, has_base, added, tmp_path):
    for folder in ("base", "change", "warpsift/build/bin"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "warpsift/build/bin/warpsift").symlink_to("/bin/echo")
    if has_base:
        (tmp_path / "base/targets.py").touch()

    step = workflow.partition("- name: Check\n")[2].partition("\n\n")[0]
    variables = {
        name: str(label in labels).lower() for name, label in re.findall(r"(\w+): .*labels.*'(.+)'", step)
    }
    printed = subprocess.check_output(
        ["bash", "-euc", textwrap.dedent(step.partition("run: |\n")[2])],
        cwd=tmp_path / "change",
        env={**os.environ, **variables, "TARGET": "targets.py"},
        text=True,
    )
    assert printed.partition("../venv/bin/python")[2].split() == added
