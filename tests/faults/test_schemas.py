"""A small case shows each fault of a schema's op, and the kernel passes that case without the patch."""

import json
from pathlib import Path

import pytest
from fault_list import planted_faults
from team import WARPSIFT
from test_repro import compiled

CASES = {
    each["fault"]: each
    for each in map(json.loads, Path(__file__).with_name("schemas.jsonl").read_text().splitlines())
}
TWINS = {name: fault.twin for name, fault in planted_faults(WARPSIFT.parents[1], group="schemas").items()}


@pytest.mark.parametrize("fault", TWINS)
def test_a_small_case_fails_with_the_patch_and_passes_without(team, fault):
    (team.folder / "case.json").write_text(json.dumps(CASES[fault]["case"]))
    (finding,) = team.run("replay", "case.json", f"--target=fault:{fault}").findings
    assert finding["check"] == CASES[fault]["check"]

    right = team.run("replay", "case.json", f"--target={TWINS[fault]}")
    assert (right.exit_code, right.report["cases"]) == (0, 1)


@pytest.mark.parametrize("fault", ["zero-group-scale", "value-padding-nan", "fused-row-offset", "tied-rank"])
def test_the_repro_fails_with_the_patch_and_passes_without(team, fault):
    (team.folder / "case.json").write_text(json.dumps(CASES[fault]["case"]))
    exported = team.say("repro", "case.json", f"--target=fault:{fault}")
    assert exported.exit_code == 0, exported.output
    run = compiled(team.folder / exported.output.splitlines()[-1])
    assert (run(WARPSIFT.parents[1] / f"lib/warpsift/faults/{fault}.so"), run(TWINS[fault])) == (1, 0)
