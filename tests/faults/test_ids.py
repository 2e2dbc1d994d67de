"""Each planted fault keeps the finding id that version 1 gave it. `./dev faults` runs this."""

import json

import pytest
from team import ROOT

PINNED = [json.loads(line) for line in (ROOT / "tests/releases/1/faults.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("pinned", PINNED, ids=lambda pinned: pinned["fault"])
def test_the_smallest_case_of_a_fault_keeps_its_finding_id(team, pinned):
    (team.folder / "case.json").write_text(json.dumps(pinned["case"]))
    flags = [f"--target=fault:{pinned['fault']}", "--seed=1"]
    (finding,) = team.run("shrink", "case.json", *flags).findings
    assert [finding[key] for key in ("id", "check", "rule")] == [
        pinned[key] for key in ("id", "check", "rule")
    ]
