"""A long gate runs first what the change touched, and ends early only when it is certain to be red."""

import json
import sys

import pytest

TARGETS = """
import warpsift
import kernels

for name in ("first", "second", "third"):
    globals()[name] = warpsift.Entry(
        "sampler.filter", getattr(kernels, name), name=name, arrays="numpy", cases={cases}
    )
"""
KERNELS = """
import pathlib, random

LIMIT = {limit}

def shifted(logits):
    return logits + 1 if {condition} else logits

def first(logits):
    return logits + 1 if logits.shape[1] == 3 else logits

def second(logits):
    return logits + 1 if pathlib.Path(__file__).with_name("switch").exists() else logits

def third(logits):
    return shifted(logits)
"""
RIGHT = {"limit": 10**9, "condition": "logits.shape[1] > LIMIT"}


def gate(team, *flags, cases=60, before=None, **change):
    for side, edits in (("base", before or {}), ("change", change)):
        (team.folder / side).mkdir(exist_ok=True)
        (team.folder / side / "targets.py").write_text(TARGETS.format(cases=cases))
        (team.folder / side / "kernels.py").write_text(KERNELS.format(**RIGHT | edits))
    team.configure(
        f'python = {json.dumps(sys.executable)}\ndevice = "cpu"\ncorpus = "cases"\nmax-elements = 64\n'
    )
    return team.run("check", "--target=change/targets.py", "--baseline=base/targets.py", *flags)


def cases_run(ran):
    return {entry["name"]: entry["cases"] for entry in ran.report["entries"]}


@pytest.mark.parametrize("change", [{"limit": 4}, {"condition": "logits.shape[1] > 4"}])
def test_a_long_gate_stops_at_a_regression_in_what_the_change_touched(team, change):
    ran = gate(team, cases=5000, **change)
    assert ran.exit_code == 1
    assert [(f["entry"], f["status"], f["minimised"]) for f in ran.findings] == [("third", "broken", True)]
    assert cases_run(ran) == {"first": 0, "second": 0, "third": 20}
    assert "differs from the baseline's: third\n" in ran.output
    assert "14,980 never run" in ran.output
    assert "--keep-going" in ran.output


def test_a_regression_that_no_digest_shows_is_found_after_what_the_change_touched(team):
    (team.folder / "change").mkdir()
    (team.folder / "change/switch").touch()
    ran = gate(team, "--fail-fast", limit=10**8)
    assert [(f["entry"], f["status"]) for f in ran.findings] == [("second", "broken")]
    assert cases_run(ran) == {"first": 20, "second": 20, "third": 60}


def test_a_green_gate_in_stages_runs_every_case_and_reports_what_a_plain_one_does(team):
    staged, plain = (gate(team, *flags, before={"limit": 4}) for flags in (["--fail-fast"], []))
    assert staged.exit_code == plain.exit_code == 0
    assert cases_run(staged) == dict.fromkeys(("first", "second", "third"), 60)
    assert staged.report["baseline"] == plain.report["baseline"]
    assert {status for _, status in staged.statuses()} == {"fixed", "still_failing"}
    assert [f["id"] for f in staged.findings + staged.former] == [
        f["id"] for f in plain.findings + plain.former
    ]


@pytest.mark.parametrize("flags", [(), ("--fail-fast", "--keep-going")])
def test_a_short_gate_and_one_that_keeps_going_run_every_case(team, flags):
    ran = gate(team, *flags, limit=4)
    assert ran.exit_code == 1
    assert set(cases_run(ran).values()) == {60}


def test_a_failure_that_comes_and_goes_on_both_sides_does_not_end_the_gate(team):
    flaky = {"condition": "random.random() < 0.2"}
    ran = gate(team, "--fail-fast", "--shrink-time=1s", before=flaky, **flaky)
    assert ran.exit_code == 0
    assert set(cases_run(ran).values()) == {60}
