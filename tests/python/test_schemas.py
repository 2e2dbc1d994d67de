"""Ops that a user defines in Python: their verdicts, their findings, and mistakes in their definitions."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from team import up_to

TARGETS = Path(__file__).with_name("schema_targets.py")


@pytest.fixture
def team(team):
    shutil.copy(TARGETS, team.folder / "mine.py")
    team.configure('target = "mine.py"\ndevice = "cpu"\ncorpus = "cases"\njobs = 1\n')
    return team


def first_finding(team, name, *flags):
    ran = team.run("check", f"--entry={name}", "--fail-fast", "--cases=2000", *flags)
    assert ran.exit_code == 1, ran.output
    return ran.findings[0]


def case_of(team, finding):
    return json.loads((team.folder / "warpsift-out" / finding["case"]).read_text())


def edit(team, old, new):
    file = team.folder / "mine.py"
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.parametrize("name", ["right_norm", "right_store", "right_sums", "right_last_of_ties"])
def test_a_right_target_is_green(team, name):
    ran = team.run("check", f"--entry={name}", "--cases=300")
    assert (ran.exit_code, ran.findings) == (0, []), ran.output


@pytest.mark.parametrize(
    ("name", "check", "traits", "sizes"),
    [
        ("adds_eps_after_the_root", "oracle", [], {"tokens": 1, "hidden": 1}),
        ("sums_in_float16", "oracle", [], {"tokens": 1, "hidden": 1}),
        ("drops_the_last_tile", "oracle", [], {"tokens": 1, "hidden": 65}),
        ("ignores_strides", "oracle", ["strided"], {"tokens": 2, "hidden": 1}),
        ("changes_its_input", "memory", [], {"tokens": 1, "hidden": 1}),
        ("crashes", "crash", [], {"tokens": 2, "hidden": 5}),
        ("stores_sentinels", "oracle", ["sentinel"], {"tokens": 1, "hidden": 1, "slots": 1}),
        ("masks_by_multiplying", "padding", ["padded"], {"tokens": 1, "hidden": 1}),
        ("starts_from_zero", "oracle", [], {"tokens": 1, "hidden": 2}),
    ],
)
def test_a_wrong_target_gives_the_smallest_case(team, name, check, traits, sizes):
    finding = first_finding(team, name)
    assert (finding["check"], finding.get("traits", [])) == (check, traits)
    assert case_of(team, finding)["recipe"]["sizes"] == sizes


def test_fuzz_finds_a_fault_and_the_page_has_its_picture(team):
    ran = team.run("fuzz", "--entry=drops_the_last_tile", "--fail-fast", *up_to(3000))
    (finding,) = ran.findings
    assert finding["figures"][0]["title"] in (team.folder / "warpsift-out/report.html").read_text()


@pytest.mark.parametrize(
    ("name", "check", "right"),
    [
        ("drops_the_last_tile", "oracle", "right_norm"),
        ("rounds_by_batch", "batch", "right_norm"),
        ("masks_by_multiplying", "padding", "right_sums"),
    ],
)
def test_a_repro_fails_until_the_kernel_is_fixed(team, name, check, right):
    finding = first_finding(team, name)
    assert finding["check"] == check
    file = team.say("repro", finding["id"], f"--entry={name}").output.splitlines()[-1]

    def outcome():
        environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
        command = [sys.executable, "-B", "-m", "pytest", "-q", file]
        return subprocess.run(command, cwd=team.folder, env=environment).returncode

    assert outcome() == 1
    edit(team, f"def {name}(", "def former(")
    edit(team, f"def {right}(", f"def {name}(")
    assert outcome() == 0


def test_a_case_holds_its_schema_and_replays_until_that_changes_its_meaning(team):
    finding = first_finding(team, "adds_eps_after_the_root")
    case = case_of(team, finding)
    assert (case["format"], case["schema"]["name"]) == (2, "my.norm")
    (team.folder / "case.json").write_text(json.dumps(case))

    def replay(name):
        return team.run("replay", "case.json", f"--entry={name}", out="replayed")

    assert (replay("adds_eps_after_the_root").exit_code, replay("right_norm").exit_code) == (1, 0)
    edit(team, "typical=[4096]", "typical=[8192]")
    assert replay("adds_eps_after_the_root").exit_code == 1
    edit(team, "typical=[8192]", "multiple_of=8")
    changed = replay("adds_eps_after_the_root")
    assert changed.exit_code not in (0, 1)
    assert "the definition of my.norm has changed" in changed.output


def test_reports_merge_without_the_target(team):
    for seed in ("1", "2"):
        team.run(
            "fuzz", "--entry=drops_the_last_tile", "--fail-fast", f"--seed={seed}", *up_to(3000), out=seed
        )
    (team.folder / "mine.py").unlink()
    merged = team.run("merge", "1", "2")
    assert (merged.exit_code, len(merged.findings)) == (1, 1), merged.output


def test_only_what_was_never_declared_may_be_refused(team):
    ran = team.run("check", "--entry=refuses_strides", "--cases=300")
    assert ran.exit_code == 0, ran.output
    assert "x must be contiguous" in json.dumps(ran.report["entries"][0]["left_out"])
    assert first_finding(team, "refuses_declared_strides")["rule"] == "refused"


def test_a_baseline_blocks_a_new_fault_and_a_new_refusal(team):
    shutil.copy(TARGETS, team.folder / "before.py")
    gate = ["check", "--entry=right_norm", "--baseline=before.py", "--fail-fast"]
    assert team.run(*gate, "--cases=150").exit_code == 0
    start = "    return normalized(np.ascontiguousarray("
    edit(team, start, f"    assert x.flags.c_contiguous\n{start}")
    assert team.run(*gate, "--cases=150").exit_code == 1
    edit(team, "assert x.flags.c_contiguous", "eps = 0")
    ran = team.run(*gate, "--cases=10")
    assert (ran.exit_code, ran.findings[0]["status"]) == (1, "broken"), ran.output


def test_probe_names_what_is_silently_wrong_and_declares_the_rest(team):
    ran = team.say("probe", "--entry=ignores_strides", "--cases=100")
    assert ran.exit_code == 1, ran.output
    assert "the layout row_stride: out[" in ran.output.partition("Gets silently wrong")[2]
    declaration = ran.output.partition("@warpsift.target(")[2]
    assert ('"offset"' in declaration, '"row_stride"' in declaration) == (True, False)


DEFINITION = """
import os, time
import numpy as np
import warpsift as ws
n = ws.Size("n")

@ws.op("my.double", arrays="numpy", x={x}, returns={returns})
def double({parameters}):
    {body}

@ws.target(double, arrays="numpy")
def mine(x):
    return x * 2
"""
RIGHT = {"x": "ws.Floats(n)", "returns": "ws.Floats(n)", "parameters": "x", "body": "return x * 2"}
MISTAKES = {
    "raises": ({"body": "return x.no_such_method()"}, "no_such_method"),
    "hangs": ({"body": "time.sleep(1000)"}, "reference"),
    "crashes": ({"body": "os.abort()"}, "SIGABRT"),
    "wrong shape": ({"body": "return np.zeros(len(x) + 2)"}, "returned out with the shape"),
    "no result": ({"body": "pass"}, "must return out"),
    "changes an input": ({"body": "x *= 2; return x"}, "changed its input x"),
    "random": ({"body": "return x * 2 + np.random.rand()"}, "two different values of out"),
    "unknown parameter": ({"parameters": "x, y"}, "the reference takes y"),
    "no domain": ({"x": "[n]"}, "argument x"),
    "empty range": ({"x": "ws.Floats(n, low=2, high=1)"}, "argument x"),
    "unknown key": ({"x": "ws.Floats(n, hihg=1)"}, "hihg"),
    "nothing to judge": ({"returns": "None"}, "nothing to judge"),
    "impossible size": ({"x": "ws.Floats(ws.Size('m', min=3, max=3, multiple_of=2))"}, "size m"),
}


@pytest.mark.parametrize("mistake", [None, *MISTAKES])
def test_a_mistake_in_a_definition_is_bad_input_and_no_finding(team, mistake):
    parts, cause = MISTAKES.get(mistake, ({}, ""))
    (team.folder / "mine.py").write_text(DEFINITION.format(**RIGHT | parts))
    ran = team.run("check", "--cases=50", "--timeout=2s")
    assert (ran.exit_code, ran.report.get("findings", [])) == (2 if mistake else 0, []), ran.output
    assert "mine.py" in ran.output
    assert cause in ran.output


def test_a_reference_that_decides_nothing_is_not_green(team):
    (team.folder / "mine.py").write_text(DEFINITION.format(**RIGHT | {"body": "return x * np.nan"}))
    ran = team.run("check", "--cases=200")
    assert (ran.exit_code, ran.findings) == (3, []), ran.output
