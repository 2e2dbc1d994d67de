"""Python targets under the real command."""

import json
import subprocess
from pathlib import Path

import numpy_targets as targets
import pytest

import warpsift
from warpsift.testing import FindingsError, check

ROOT = Path(__file__).resolve().parents[2]
FILE = targets.__file__


@pytest.fixture
def quick(tmp_path):
    def run(target, cases=40, flags=(), **keywords):
        flags = ["--jobs=1", "--max-elements=2000", f"--corpus={tmp_path}", *flags]
        return check(target, cases=cases, out=tmp_path / "out", flags=flags, **keywords)

    return run


@pytest.fixture
def finding(quick):
    def run(target, flags=(), **keywords):
        with pytest.raises(FindingsError) as caught:
            quick(target, flags=["--fail-fast", *flags], **keywords)
        return caught.value.report["findings"][0]

    return run


@pytest.mark.parametrize(
    "target",
    [
        targets.takes_an_optional_scalar,
        targets.has_a_workspace,
        f"{FILE}:declared_in_place",
        ROOT / "templates/kv.prefix.py",
    ],
)
def test_a_correct_target_passes(quick, target):
    assert quick(target)["cases"] == 40


def test_only_a_returned_output_is_reported_as_unguarded(quick):
    assert "writes around out" in json.dumps(quick(targets.returns_its_output)["entries"][0]["untested"])
    assert "writes around" not in json.dumps(quick(targets.names_its_output)["entries"][0]["untested"])


def test_a_wrong_result_fails_the_test_with_a_replayable_case(finding, tmp_path):
    found = finding(targets.keeps_one_too_many)
    assert found["check"] == "oracle"
    assert subprocess.run(found["replay"], shell=True, cwd=tmp_path, capture_output=True).returncode == 1


def test_an_overridden_rule_is_held_against_the_target(finding):
    assert finding(targets.names_its_output, contract={"top_k_ties": "any_k"})["check"] == "oracle"


def test_inputs_are_not_copies_so_a_changed_one_is_found(finding):
    assert finding(f"{FILE}:secretly_in_place")["check"] == "memory"


def test_an_exception_is_a_finding_with_its_traceback(finding):
    found = finding(targets.raises_on_two_rows)
    assert found["check"] == "error"
    assert "IndexError: only one row, please" in found["summary"]
    assert "in raises_on_two_rows" in json.dumps(found)


@pytest.mark.parametrize(
    ("target", "message"),
    [(targets.forgets_to_return, "must return out"), (targets.returns_one_column, "out must have shape")],
)
def test_a_wrong_return_value_is_explained(finding, target, message):
    assert message in finding(target)["summary"]


def test_declined_cases_are_counted(quick):
    report = quick(targets.declines_two_rows)
    assert 0 < report["cases"] < 40
    assert report["entries"][0]["declined"] == 40 - report["cases"]


@pytest.mark.parametrize(
    ("target", "reason"),
    [(targets.runs_out_of_memory, "MemoryError"), (targets.cannot_run_here, "it needs a Hopper GPU")],
)
def test_what_the_machine_lacks_is_neither_a_finding_nor_a_pass(quick, target, reason):
    with pytest.raises(warpsift.Unavailable, match=reason):
        quick(target)


def test_compiling_is_not_a_hang_but_sleeping_is(quick, finding):
    assert quick(targets.compiles_slowly, cases=1, flags=["--timeout=0.2s"])["cases"] == 1
    assert finding(targets.runs_slowly, cases=1, flags=["--timeout=0.05s"])["check"] == "hang"


def test_a_file_gives_all_its_entry_points_and_may_import_its_neighbours(quick, tmp_path):
    (tmp_path / "neighbour.py").write_text("def same(logits): return logits")
    (tmp_path / "two.py").write_text(
        "import neighbour, warpsift\n"
        "a, b = (warpsift.Entry('sampler.filter', neighbour.same, name=n, arrays='numpy') for n in 'ab')"
    )
    assert [entry["name"] for entry in quick(tmp_path / "two.py", cases=2)["entries"]] == ["a", "b"]


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("missing.py:mask", "missing.py: no such file"),
        (f"{FILE}:top_k_mask", "no entry point top_k_mask; it has returns_its_output"),
        (f"{ROOT}/tests/python/conftest.py", "nothing in it is decorated"),
        ("flashinfer@/no/such/folder", "no such folder"),
    ],
)
def test_a_bad_name_is_bad_usage(quick, target, message):
    with pytest.raises(warpsift.BadTarget, match=message):
        quick(target)


def test_a_parameter_that_the_op_lacks_is_bad_usage(quick, tmp_path):
    (tmp_path / "typo.py").write_text(
        "import warpsift\n@warpsift.target('sampler.filter', arrays='numpy')\ndef mask(logits, topk): ..."
    )
    with pytest.raises(warpsift.BadTarget, match="topk"):
        quick(tmp_path / "typo.py")


def test_an_import_failure_cannot_run_and_shows_its_cause(quick, tmp_path):
    (tmp_path / "broken.py").write_text("import a_module_that_nobody_has")
    with pytest.raises(warpsift.Unavailable, match="No module named 'a_module_that_nobody_has'"):
        quick(tmp_path / "broken.py")
