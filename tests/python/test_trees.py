"""Each side of --baseline loads only its own tree, and is judged by its own settings file."""

import json
import os
import subprocess
import sys
import venv

import pytest
from team import WARPSIFT

TARGET = """
import warpsift
{prelude}

@warpsift.target("sampler.filter", arrays="numpy", top_k_ties="keep_all")
def mask(logits, top_k):
    import mylib
    return mylib.mask(logits, top_k)
"""
RIGHT = """
import numpy as np

def mask(logits, top_k):
    cut = np.sort(logits, axis=1)[np.arange(len(logits)), logits.shape[1] - top_k]
    return np.where(logits >= cut[:, None], logits, -np.inf)
"""
WRONG = "def mask(logits, top_k):\n    return logits\n"


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def make_trees(root, module="mylib.py", target="targets.py", prelude="", change=WRONG):
    for side, code in (("base", RIGHT), ("change", change)):
        write(root / side / target, TARGET.format(prelude=prelude))
        write(root / side / module, code)


def gate(root, *flags, cwd="change", target="targets.py", python=sys.executable, **environment):
    sides = [os.path.relpath(root / side / target, root / cwd) for side in ("change", "base")]
    words = [
        "check",
        "--target",
        sides[0],
        "--baseline",
        sides[1],
        "--python",
        python,
        "--device=cpu",
        "--jobs=1",
    ]
    return subprocess.run(
        [WARPSIFT, *words, "--max-elements=512", "--out", root / "out", *(flags or ["--cases=20"])],
        cwd=root / cwd,
        env={**os.environ, **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )


def statuses(root):
    return {finding["status"] for finding in json.loads((root / "out/report.json").read_text())["findings"]}


@pytest.mark.parametrize("cwd", ["change", "base", "."])
def test_a_module_beside_the_target_comes_from_its_own_side(tmp_path, cwd):
    make_trees(tmp_path)
    assert gate(tmp_path, cwd=cwd).returncode == 1
    assert statuses(tmp_path) == {"broken"}
    make_trees(tmp_path, change=RIGHT)
    assert gate(tmp_path, cwd=cwd).returncode == 0


def test_a_package_in_the_working_folder_comes_from_its_own_side(tmp_path):
    make_trees(tmp_path, module="mylib/__init__.py", target="tests/targets.py")
    assert gate(tmp_path, target="tests/targets.py").returncode == 1
    assert statuses(tmp_path) == {"broken"}


def test_a_package_on_the_python_path_comes_from_its_own_side(tmp_path):
    make_trees(tmp_path, module="src/mylib/__init__.py")
    assert gate(tmp_path, PYTHONPATH=str(tmp_path / "change/src")).returncode == 1
    assert statuses(tmp_path) == {"broken"}


EDITABLE = """
import importlib.util, sys

class Finder:
    def find_spec(name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, {file!r}) if name == "mylib" else None

sys.meta_path.append(Finder)
"""


@pytest.mark.parametrize("editable", [False, True])
def test_the_baseline_does_not_import_the_installed_change(tmp_path, editable):
    make_trees(tmp_path, module="src/mylib/__init__.py")
    venv.create(tmp_path / "env")
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    write(packages / "numpy.pth", "\n".join(folder for folder in sys.path if folder.endswith("-packages")))
    if editable:
        write(packages / "finder.py", EDITABLE.format(file=str(tmp_path / "change/src/mylib/__init__.py")))
        write(packages / "finder.pth", "import finder")
    else:
        write(packages / "mylib/__init__.py", WRONG)
    assert gate(tmp_path, python=tmp_path / "env/bin/python").returncode == 1
    assert statuses(tmp_path) == {"broken"}


def test_a_module_from_the_other_side_is_exit_3(tmp_path):
    make_trees(tmp_path, prelude=f"import sys; sys.path.insert(0, {str(tmp_path / 'change')!r})")
    forced = gate(tmp_path)
    assert forced.returncode == 3
    assert "change/mylib.py, which belongs to the other side" in forced.stdout

    make_trees(tmp_path)
    (tmp_path / "base/mylib.py").unlink()
    assert gate(tmp_path).returncode == 3


def test_a_missing_entry_point_is_lost_coverage(tmp_path):
    make_trees(tmp_path, change=RIGHT)
    one = TARGET.format(prelude="")
    write(tmp_path / "base/targets.py", one + one.replace("def mask", "def second"))
    ran = gate(tmp_path)
    assert ran.returncode == 1
    assert "second: the baseline has this entry point, and the change does not" in ran.stdout
    assert gate(tmp_path, "--cases=20", "--entry=mask").returncode == 0


@pytest.mark.parametrize(
    ("settings", "loss"),
    [
        ("cases = 2", "it runs 2 cases, where the baseline runs 20"),
        ("cases = 2\nallow-narrowing = true", "it runs 2 cases"),
        ("cases = 20\n[contract]\nlimits.vocab.max = 8", "the contract lost vocab over 8"),
    ],
)
def test_a_change_cannot_narrow_the_gate_through_its_settings_file(tmp_path, settings, loss):
    make_trees(tmp_path, change=RIGHT)
    write(tmp_path / "base/warpsift.toml", "cases = 20")
    write(tmp_path / "change/warpsift.toml", settings)
    ran = gate(tmp_path, "--seed=0")
    assert ran.returncode == 1
    assert loss in ran.stdout
    assert gate(tmp_path, "--allow-narrowing").returncode == 0
