"""Each promise of a contract fails a kernel that breaks it, and passes that kernel's correct twin."""

import itertools
import os
import subprocess
import sys

import numpy as np
import pytest

import warpsift

_calls = itertools.count()


def is_broken():
    """Every target here has one bug, which the `team` fixture switches on."""
    return os.environ.get("BUGS") == "on"


def check(team, target, *flags, bug=False):
    team.bugs = "on" if bug else ""
    file_and_name = f"--target={__file__}:{target.__name__}"
    return team.run("check", file_and_name, "--cases=300", "--max-elements=512", "--fail-fast", *flags)


def softmax_top_k(logits, top_k):
    scores = np.exp(logits.astype(np.float64) - logits.max(1, keepdims=True))
    expert_ids = np.argsort(-logits, 1, kind="stable")[:, :top_k]
    weights = np.take_along_axis(scores / scores.cumsum(1)[:, -1:], expert_ids, 1)
    return expert_ids, weights.astype(np.float32)


@warpsift.target("dispatcher.route", arrays="numpy", batch_invariant=True)
def route(logits, top_k):
    """The bug rounds the weights of a batch down, which stays within the reference's tolerance."""
    expert_ids, weights = softmax_top_k(logits, top_k)
    if is_broken() and len(logits) > 1:
        weights = np.nextafter(weights, np.float32(0))
    return expert_ids, weights


@warpsift.target("dispatcher.combine", arrays="numpy", batch_invariant=True)
def combine(expert_output, positions, weights):
    """The bug adds a token's terms in another order in a batch, as a split reduction does."""
    terms = expert_output[positions] * weights[..., None]
    if is_broken() and len(positions) > 1:
        terms = terms[:, ::-1]
    return terms.cumsum(1)[:, -1]


def pairs_by_expert(expert_ids):
    """The bug reverses each bucket in every other call, as atomic counters might."""
    experts = expert_ids.flatten()
    order = -1 if is_broken() and next(_calls) % 2 else 1
    return np.lexsort((order * np.arange(len(experts)), experts))


@warpsift.target("dispatcher.permute", arrays="numpy", repeatable=True, returns=["sources"])
def permute(expert_ids):
    return pairs_by_expert(expert_ids) // expert_ids.shape[1]


@warpsift.target("dispatcher.align", arrays="numpy", repeatable=True, limits={"block_size": {"max": 1}})
def align(expert_ids):
    pairs = pairs_by_expert(expert_ids)
    return pairs, expert_ids.flatten()[pairs], len(pairs)


def filter_rows(logits, top_k, out):
    """Fills the rows of `out` that have a result, and returns a mask of the others."""
    has_nan = np.isnan(logits).any(1)
    kth = np.take_along_axis(np.sort(logits), logits.shape[1] - top_k[:, None], 1)
    out[~has_nan] = np.where(logits < kth, -np.inf, logits)[~has_nan]
    return has_nan


@warpsift.target("sampler.filter", arrays="numpy", top_k_ties="keep_all", non_finite="tolerated")
def filters(logits, top_k, out):
    """The bug leaves a row with NaN unwritten. Its twin writes exactly the poison's bits there."""
    has_nan = filter_rows(logits, top_k, out)
    if not is_broken():
        out.view(np.uint32)[has_nan] = 0x7E7E7E7E


@pytest.mark.parametrize(
    ("target", "kind"),
    [
        (route, "batch/row-alone"),
        (combine, "batch/row-alone"),
        (permute, "repeat/same-input"),
        (align, "repeat/same-input"),
        (filters, "memory/unwritten"),
    ],
)
def test_a_bug_that_the_oracle_allows_is_found_and_its_twin_passes(team, target, kind):
    correct = check(team, target)
    assert (correct.exit_code, correct.report["cases"]) == (0, 300), correct.output
    broken = check(team, target, bug=True)
    assert broken.exit_code == 1, broken.output
    assert [f"{finding['check']}/{finding['rule']}" for finding in broken.findings] == [kind]


@warpsift.target("sampler.filter", arrays="numpy", top_k_ties="keep_all")
def masks_with_the_bits_of_poison(logits, top_k, out):
    filter_rows(logits, top_k, out)
    out.view(np.uint32)[np.isneginf(out)] = 0x7E7E7E7E


def test_a_wrong_result_with_the_bits_of_poison_is_not_called_unwritten(team):
    assert {finding["check"] for finding in check(team, masks_with_the_bits_of_poison).findings} == {"oracle"}


def test_the_repro_of_an_unwritten_row_fails_on_the_bug(team):
    (finding,) = check(team, filters, bug=True).findings
    ran = team.say("repro", finding["id"], f"--target={__file__}:filters")
    assert ran.exit_code == 0, ran.output
    command = [sys.executable, "-m", "pytest", "-q", ran.output.splitlines()[-1]]
    environment = {**os.environ, "BUGS": "on", "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    done = subprocess.run(command, cwd=team.folder, env=environment, capture_output=True, text=True)
    assert "!= 0x7e7e7e7e" in done.stdout
    assert done.returncode == 1


@warpsift.target("dispatcher.route", arrays="numpy", limits={"elements": {"max": 48}})
def route_in_shared_memory(logits, top_k):
    assert logits.size <= 48
    return softmax_top_k(logits, top_k)


def test_a_router_gets_no_more_elements_than_its_limit(team):
    ran = check(team, route_in_shared_memory)
    assert (ran.exit_code, ran.report["cases"]) == (0, 300), ran.output


@pytest.mark.parametrize(
    ("op", "parameters", "key", "cause"),
    [
        ("dispatcher.permute", "expert_ids, sources", "batch_invariant=True", "depends on the other tokens"),
        ("sampler.sample", "logits, seed", "batch_invariant=True", "tokens are left to chance"),
    ],
)
def test_a_key_that_cannot_be_checked_is_refused_with_its_op_and_the_cause(team, op, parameters, key, cause):
    (team.folder / "kernel.py").write_text(
        f"import warpsift\n@warpsift.target('{op}', arrays='numpy', {key})\ndef kernel({parameters}): pass\n"
    )
    ran = team.run("check", "--target=kernel.py")
    assert ran.exit_code == 2, ran.output
    assert all(part in ran.output for part in (op, key.split("=")[0], cause)), ran.output


@warpsift.target("dispatcher.route", arrays="numpy", limits={"elements": {"max": 4}, "experts": {"min": 8}})
def route_without_a_case(logits, top_k):
    return softmax_top_k(logits, top_k)


def test_limits_that_no_case_obeys_are_not_green(team):
    ran = check(team, route_without_a_case)
    assert ran.exit_code == 2, ran.output
    assert "no case obeys them all" in ran.output
