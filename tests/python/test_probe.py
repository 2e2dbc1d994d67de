"""What `probe` finds out about kernels that are right, narrow or broken."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy_targets
import probe_targets
import pytest
from team import WARPSIFT


@dataclass
class Probed:
    exit_code: int
    output: str
    entries: list

    @property
    def declaration(self):
        return self.entries[0]["declaration"]

    def attempt(self, setting):
        (found,) = (attempt for attempt in self.entries[0]["attempts"] if attempt["setting"] == setting)
        return found

    def under(self, heading):
        """The lines below one heading of the output."""
        lines = self.output.split(f"\n  {heading}:\n")[1].splitlines()
        return "\n".join(
            lines[: next(i for i, line in enumerate([*lines, ""]) if not line.startswith("    "))]
        )


@pytest.fixture
def probe(tmp_path):
    def probe(entry, *flags, target=probe_targets.__file__, cases=40, **environment):
        command = [WARPSIFT, "probe", f"--target={target}", f"--entry={entry}", f"--out={tmp_path}", *flags]
        command += ["--device=cpu", f"--python={sys.executable}", f"--cases={cases}", "--max-elements=2000"]
        done = subprocess.run(
            command, env=os.environ | environment, capture_output=True, text=True, check=False
        )
        entries = json.loads((tmp_path / "probe.json").read_text())["entries"]
        return Probed(done.returncode, done.stdout + done.stderr, entries)

    return probe


def test_a_target_that_declares_nothing_gets_a_declaration_that_passes_check(probe, team):
    done = probe("mask", cases=100)
    assert done.exit_code == 0
    assert (
        done.declaration.items()
        >= {
            "index_dtypes": ["int32", "int64"],
            "layouts": ["row_stride", "offset", "far"],
            "empty_batch": "allowed",
            "non_finite": "tolerated",
            "top_k_ties": "keep_all",
            "repeatable": True,
            "batch_invariant": True,
        }.items()
    )
    assert "float16" in done.declaration["dtypes"]

    decorator = done.output.split("Python: ")[1].splitlines()[0]
    source = f"import warpsift\nfrom probe_targets import keep_ties\n{decorator}\ndef mask(logits, top_k):\n"
    (team.folder / "pasted.py").write_text(source + "    return keep_ties(logits, top_k)\n")
    (team.folder / "probe_targets.py").write_text(Path(probe_targets.__file__).read_text())
    ran = team.run("check", "--target=pasted.py", "--seed=7", "--max-elements=2000")
    assert (ran.exit_code, ran.report["cases"]) == (0, 150)


def test_nothing_is_claimed_that_no_case_exercised(probe):
    done = probe("mask")
    assert done.attempt("CUDA graph capture and replay")["outcome"] == "untried"
    assert done.attempt("accumulator=float64")["outcome"] == "unproven"
    assert not done.declaration.keys() & {"capturable", "accumulator", "top_p_one", "padding", "probs_sum"}
    # warpsift itself copies a returned output into the strided one.
    assert "strided_output" not in done.declaration["layouts"]
    assert "strided_output" in probe("fills_its_output").declaration["layouts"]


@pytest.mark.parametrize(
    ("entry", "heading", "words"),
    [
        ("refuses_strides", "Refuses cleanly", "ValueError: logits must be contiguous"),
        ("declines_strides", "Refuses cleanly", "it declines the call: logits must be contiguous"),
        ("ignores_strides", "Gets silently wrong", "row "),
        ("refuses_most_strides_and_ignores_the_rest", "Gets silently wrong", "row "),
    ],
)
def test_a_clean_refusal_is_set_apart_from_a_wrong_result(probe, entry, heading, words):
    done = probe(entry, cases=100)
    assert done.exit_code == 0
    assert f"the layout row_stride: {words}" in done.under(heading)
    assert done.declaration["layouts"] == ["offset"]


@pytest.mark.parametrize(
    ("entry", "setting", "lost", "kept"),
    [
        ("dies_on_empty_batches", "an empty batch", "empty_batch", "non_finite"),
        ("hangs_on_nan", "non_finite=tolerated", "non_finite", "empty_batch"),
    ],
)
def test_the_search_goes_on_after_a_crash_or_a_hang(probe, entry, setting, lost, kept):
    done = probe(entry, "--timeout=2s")
    assert done.exit_code == 0
    assert setting in done.under("Crashes or hangs")
    assert lost not in done.declaration
    assert {kept, "repeatable"} <= done.declaration.keys()


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("declares_a_wrong_tie_rule", {"top_k_ties": "keep_all"}),
        ("declares_few_rows", {"limits": None}),
        ("takes_eight_rows", {"limits": {"rows": {"max": 8}}}),
        ("takes_halves_in_fours", {"dtypes": ["float16"], "limits": {"vocab": {"multiple_of": 4}}}),
        ("declines_all_but_halves", {"dtypes": ["float16"]}),
        ("changes_its_input", {"in_place": True}),
        ("needs_no_allowance", {"in_place": None}),
        ("trusts_its_workspace", {"workspace": "zeroed"}),
        ("clears_its_workspace", {"workspace": "garbage"}),
        ("splits_ties_by_height", {"top_k_ties": "any_k", "repeatable": True, "batch_invariant": None}),
        ("splits_ties_by_turns", {"top_k_ties": "any_k", "repeatable": None}),
        ("splits_ties_by_size", {"top_k_ties": "any_k"}),
        ("routes_by_sigmoid", {"scoring": "sigmoid", "ties": "lowest_id", "limits": {"tokens": {"min": 0}}}),
    ],
)
def test_the_declaration_follows_the_kernel(probe, entry, expected):
    done = probe(entry, cases=100 if entry.startswith("splits") else 40)
    assert done.exit_code == 0
    assert {key: done.declaration.get(key) for key in expected} == expected


@pytest.mark.parametrize(
    ("bugs", "outcome"), [("", "holds"), ("syncs", "refused"), ("freezes-count", "wrong")]
)
def test_capture_is_tried_on_a_device_that_can_capture(probe, bugs, outcome):
    plugin = WARPSIFT.parents[1] / "tests/lib/broken.so"
    done = probe("mask", "--contract=capturable=false", target=plugin, BUGS=bugs)
    assert done.attempt("CUDA graph capture and replay")["outcome"] == outcome
    assert done.declaration.get("capturable", False) == (outcome == "holds")


def test_a_wrong_result_on_a_declared_input_is_a_defect_and_the_rest_is_still_found(probe):
    done = probe("declares_the_strides_that_it_ignores")
    assert done.exit_code == 1
    assert "No candidate fits" in done.output
    assert (done.declaration["layouts"], done.declaration["top_k_ties"]) == (["offset"], "keep_all")


def test_a_defect_under_every_contract_is_described(probe):
    odd = probe("skips_an_odd_tail", cases=60)
    assert (odd.exit_code, "declaration" in odd.entries[0]) == (1, False)
    assert "They are the ones with vocab not a multiple of 2." in odd.output

    large = probe("breaks_when_large", cases=100)
    assert (large.exit_code, large.declaration["top_k_ties"]) == (1, "keep_all")
    assert "Large cases fail under every contract" in large.output


def test_a_sampler_without_log_probs_has_values_ruled_out_and_none_made_stricter(probe):
    done = probe("draws_among_all_ties", target=numpy_targets.__file__, cases=60)
    assert done.exit_code == 0
    assert "not lowest_index" in done.output
    assert 'top_k_ties="unspecified", greedy="tie_rule")' in done.output


def test_a_target_that_fits_nothing_is_given_up_after_few_launches(probe, tmp_path):
    launches = tmp_path / "launches"
    done = probe("drops_everything", target=numpy_targets.__file__, cases=60, LAUNCHES=str(launches))
    assert done.exit_code == 1
    assert "No candidate fits" in done.output
    assert len(launches.read_text()) < 150


@pytest.mark.parametrize(
    ("entry", "unexplained", "undeclared"),
    [
        ("explains_all", [], []),
        ("hides_int64", ["int64"], ["int64"]),
        ("hides_its_tie_rule", [], ["top_k_ties"]),
        ("needs_a_gpu", ["bfloat16", "far", "capturable"], []),
    ],
)
def test_unexplained_lists_what_is_neither_declared_nor_given_a_reason(probe, entry, unexplained, undeclared):
    done = probe(entry, "--unexplained")
    assert (done.entries[0]["unexplained"], done.entries[0]["undeclared"]) == (unexplained, undeclared)
    assert done.exit_code == bool(unexplained or undeclared)
    assert not any(attempt["key"] == "far" for attempt in done.entries[0]["attempts"])
