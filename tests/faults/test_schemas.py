"""A small case shows each fault of a schema's op, and the kernel passes that case without the patch."""

import json
import re
from pathlib import Path

import pytest
from team import ROOT, WARPSIFT
from test_repro import compiled

CASES = {
    each["fault"]: each
    for each in map(json.loads, Path(__file__).with_name("schemas.jsonl").read_text().splitlines())
}
LISTING = (ROOT / "kernels/faults/schemas.cmake").read_text()
SOURCES = dict(re.findall(r"warpsift_add_fault\((\S+) .* SOURCES (\S+)\)", LISTING))


def control_of(fault):
    name = Path(SOURCES[fault]).stem.replace(".", "_")
    return WARPSIFT.parents[1] / f"kernels/faults/control_{name}.so"


@pytest.mark.parametrize("fault", SOURCES)
def test_a_small_case_fails_with_the_patch_and_passes_without(team, fault):
    (team.folder / "case.json").write_text(json.dumps(CASES[fault]["case"]))
    (finding,) = team.run("replay", "case.json", f"--target=fault:{fault}").findings
    assert finding["check"] == CASES[fault]["check"]

    right = team.run("replay", "case.json", f"--target={control_of(fault)}")
    assert (right.exit_code, right.report["cases"]) == (0, 1)


@pytest.mark.parametrize("fault", ["zero-group-scale", "value-padding-nan", "fused-row-offset", "tied-rank"])
def test_the_repro_fails_with_the_patch_and_passes_without(team, fault):
    (team.folder / "case.json").write_text(json.dumps(CASES[fault]["case"]))
    exported = team.say("repro", "case.json", f"--target=fault:{fault}")
    assert exported.exit_code == 0, exported.output
    run = compiled(team.folder / exported.output.splitlines()[-1])
    assert (run(WARPSIFT.parents[1] / f"lib/warpsift/faults/{fault}.so"), run(control_of(fault))) == (1, 0)
