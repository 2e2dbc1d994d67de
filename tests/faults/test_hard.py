"""A saved case shows each hard or slow fault, and the kernel passes that case without the patch."""

import json
from pathlib import Path

import pytest
from fault_list import planted_faults
from team import WARPSIFT, up_to

CASES = {
    each["fault"]: each
    for each in map(json.loads, Path(__file__).with_name("hard.jsonl").read_text().splitlines())
}
PLANTED = planted_faults(WARPSIFT.parents[1])
TWINS = {name: fault.twin for name, fault in PLANTED.items() if fault.difficulty != "ordinary"}


@pytest.mark.parametrize("fault", TWINS)
def test_a_saved_case_fails_with_the_patch_and_passes_without(team, fault):
    (team.folder / "case.json").write_text(json.dumps(CASES[fault]["case"]))
    wrong = team.run("replay", "case.json", f"--target=fault:{fault}")
    assert len(wrong.findings) == 1, wrong.output
    assert wrong.findings[0]["check"] in CASES[fault]["checks"]

    right = team.run("replay", "case.json", f"--target={TWINS[fault]}")
    assert (right.exit_code, right.report["cases"]) == (0, 1), right.output


def test_comparisons_alone_lead_to_a_kernels_own_threshold(team):
    ran = team.run(
        "fuzz",
        "--target=fault:run-boundary",
        "--feedback=comparisons",
        "--fail-fast",
        "--shrink-time=1s",
        *up_to(30_000),
        "--seed=1",
    )
    assert len(ran.findings) == 1, ran.output
