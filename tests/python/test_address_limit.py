"""Runs under a limit on address space, as batch schedulers set with `ulimit -v`."""

import json
import os
import subprocess
import sys

import pytest
from team import WARPSIFT, up_to

SANITIZED = b"libasan" in WARPSIFT.read_bytes()
pytestmark = pytest.mark.skipif(SANITIZED, reason="AddressSanitizer reserves terabytes")

WRITER = """
import numpy as np
import warpsift

@warpsift.target("kv.write", arrays="numpy", padding="none", layouts=["nhd", "far"], dtypes=["float16"])
def write(key, value, key_cache, value_cache, slots):
    for source, cache in ((key, key_cache), (value, value_cache)):
        width = source[0].size
        offsets = slots.astype(np.int64)[:, None] * width + np.arange(width)
        cache.reshape(-1)[offsets.astype(np.{offsets})] = source.reshape(-1, width)
"""
PYTHON = ["--target=writer.py", f"--python={sys.executable}"]
SMALL = ["--op=kv.write", "--max-elements=128", "--jobs=1", "--corpus=."]


def run(folder, gibibytes, *words, flag="-v", bugs=""):
    """Returns the exit code and the report."""
    limited = ["sh", "-c", f'ulimit {flag} {gibibytes << 20} && exec "$@"', "sh", WARPSIFT]
    out = folder / f"out-{words[0]}"
    command = [*limited, *words, "--device=cpu", f"--out={out}"]
    ran = subprocess.run(command, cwd=folder, env={**os.environ, "BUGS": bugs}, check=False)
    return ran.returncode, json.loads((out / "report.json").read_text())


def reasons_for_far(report):
    return [item["reason"] for item in report["entries"][0].get("left_out", []) if item["key"] == "far"]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "writer.py").write_text(WRITER.format(offsets="int64"))
    return tmp_path


@pytest.mark.parametrize("target", [[], PYTHON], ids=["plugin", "python"])
@pytest.mark.parametrize("search", [["check", "--cases=150"], ["fuzz", "--seed=1", *up_to(400)]], ids=str)
def test_far_cases_that_do_not_fit_are_reported_as_untested(folder, target, search):
    exit_code, report = run(folder, 4, *search, *target, *SMALL)
    entry = report["entries"][0]
    assert (exit_code, entry["failed"], entry["not_runnable"]) == (0, 0, 0)
    assert 0 < entry["declined"] < entry["cases"] / 4
    (reason,) = reasons_for_far(report)
    assert "the address-space limit of 4 GiB" in reason


@pytest.mark.parametrize("target", [[], PYTHON], ids=["plugin", "python"])
@pytest.mark.parametrize("flag", ["-v", "-d"])
def test_every_far_case_fits_in_24_gibibytes(folder, target, flag):
    # So many far cases go through all the addresses that a worker hands out, and reuse them.
    exit_code, report = run(folder, 24, "check", "--cases=1500", *target, *SMALL, flag=flag)
    entry = report["entries"][0]
    assert (exit_code, entry["declined"], reasons_for_far(report)) == (0, 0, [])
    assert "far" in [situation["name"] for situation in entry["reach"]["situations"]]


def test_a_far_finding_is_found_where_it_fits_and_is_not_green_where_it_does_not(folder):
    (folder / "writer.py").write_text(WRITER.format(offsets="int32"))
    exit_code, report = run(folder, 24, "check", "--cases=150", "--fail-fast", *PYTHON, *SMALL)
    (finding,) = report["findings"]
    assert (exit_code, finding["traits"]) == (1, ["far"])

    case = folder / "out-check" / finding["case"]
    assert run(folder, 16, "replay", case, *PYTHON)[0] == 1
    exit_code, report = run(folder, 4, "replay", case, *PYTHON)
    assert (exit_code, report["findings"], report["entries"][0]["not_runnable"]) == (3, [], 1)
    assert "address-space limit" in report["verdict"]["reasons"][0]["text"]


@pytest.mark.parametrize("bug", ["writes-past-end", "writes-gap", "reads-far-away"])
def test_stray_accesses_are_still_caught(folder, bug):
    plugin = WARPSIFT.parents[1] / "tests/lib/broken.so"
    flags = [f"--target={plugin}", "--fail-fast", "--jobs=1", "--corpus=."]
    exit_code, report = run(folder, 4, "check", *flags, bugs=bug)
    assert (exit_code, report["findings"][0]["rule"]) == (1, "out-of-bounds")


def test_a_case_that_is_too_large_for_the_limit_is_not_runnable(folder):
    recipe = {"vocab": 2**18, "height": 2**10, "rows": [{}]}
    (folder / "large.json").write_text(json.dumps({"format": 1, "op": "sampler.filter", "recipe": recipe}))
    exit_code, report = run(folder, 1, "replay", "large.json")
    assert (exit_code, report["findings"]) == (3, [])
    assert "the tensors do not fit in the address-space limit of 1 GiB" in report["errors"][0]
