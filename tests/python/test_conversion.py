"""Converting a returned value to its output's dtype never repairs it."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from warpsift._conversion import representable

FILE = Path(__file__).with_name("conversion_targets.py")
PYTHON = f"--python={sys.executable}"


def check(team, entry, returned, *flags):
    team.bugs = returned
    flags = ["--cases=20", "--max-elements=500", "--fail-fast", "--shrink-time=1s", *flags]
    return team.run("check", f"--target={FILE}:{entry}", PYTHON, *flags)


@pytest.mark.parametrize(
    ("entry", "wrong", "right", "shown"),
    [
        ("sample", "tokens + 2**32", "tokens", "returned 42949672"),
        ("sample", "tokens + 0.9", "tokens + 0.0", ".9 in tokens"),
        ("sample", "[int(t) + 2**64 for t in tokens]", "tokens.tolist()", "e+19 in tokens"),
        ("copy", "logits + 1j", "logits + 0j", "1j in out"),
    ],
)
def test_a_value_that_does_not_fit_is_a_finding_and_its_repro_shows_it(team, entry, wrong, right, shown):
    assert check(team, entry, right).exit_code == 0
    ran = check(team, entry, wrong)
    (finding,) = ran.findings
    assert (ran.exit_code, finding["check"]) == (1, "oracle")
    assert shown in finding["summary"]

    exported = team.say("repro", finding["id"], f"--target={FILE}:{entry}", PYTHON)
    assert exported.exit_code == 0, exported.output
    command = [sys.executable, "-B", "-m", "pytest", "-q", exported.output.splitlines()[-1]]
    for returned, status in ((wrong, 1), (right, 0)):
        assert (
            subprocess.run(command, cwd=team.folder, env=os.environ | {"BUGS": returned}).returncode == status
        )


def test_text_is_not_parsed_as_numbers(team):
    (finding,) = check(team, "sample", "tokens.astype(str)").findings
    assert "it must return numbers" in finding["summary"]


def test_padding_rows_may_hold_values_that_do_not_fit(team):
    assert check(team, "padded", "tokens").exit_code == 0


@pytest.mark.parametrize(
    ("values", "dtype", "stored"),
    [
        (np.array([2**31 - 1, 2**31, -(2**31), -(2**32)]), "int32", [2**31 - 1] * 2 + [-(2**31)] * 2),
        (np.array([3, 2**32 - 1], np.uint32), "int32", [3, 2**31 - 1]),
        (np.array([3, 2**64 - 1], np.uint64), "int64", [3, 2**31 - 1]),
        (np.array([-1.0, -0.5, np.nan, np.inf]), "int64", [-1, -(2**31), -(2**31), 2**31 - 1]),
        (np.array([3, 3 + 1j]), "int32", [3, -(2**31)]),
        (np.array([-1, 7], np.int8), "int64", [-1, 7]),
        (np.array([True, False]), "int32", [1, 0]),
    ],
)
def test_only_what_an_integer_dtype_cannot_hold_is_replaced(values, dtype, stored):
    prepared, _ = representable(np, values, np.dtype(dtype))
    assert prepared.astype(dtype).tolist() == stored
