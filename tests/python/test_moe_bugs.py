"""The search finds kinds of MoE bug that real kernels have had, and passes each kernel's correct twin."""

import itertools
import os
import subprocess
import sys

import numpy as np
import pytest

import warpsift


def is_broken():
    """Every target here has one bug, which the `team` fixture switches on."""
    return os.environ.get("BUGS") == "on"


def check(team, target, *flags, bug=False):
    team.bugs = "on" if bug else ""
    file_and_name = f"--target={__file__}:{target.__name__}"
    flags = ["--cases=150", "--max-elements=256", "--seed=1", "--fail-fast", *flags]
    return team.run("check", file_and_name, *flags)


@warpsift.target("dispatcher.route", arrays="numpy", scoring="sigmoid")
def shared_router(logits, top_k, scale, shared_experts):
    """The bug divides the shared weight by a scale that nothing multiplies back."""
    tokens, experts = logits.shape
    routed = np.argsort(-logits, 1, kind="stable")[:, :top_k]
    scores = np.exp(-np.logaddexp(0, -np.take_along_axis(logits, routed, 1).astype(np.float64)))
    shared = np.tile(experts + np.arange(shared_experts), (tokens, 1))
    weight = 1 / scale if is_broken() else 1
    return np.hstack([routed, shared]), np.hstack([scores * scale, np.full(shared.shape, weight)])


def pairs_of(expert_ids, expert):
    """The bug looks for one slot of each token that names the expert."""
    pairs = np.flatnonzero(expert_ids == expert)
    return pairs[np.unique(pairs // expert_ids.shape[1], return_index=True)[1]] if is_broken() else pairs


@warpsift.target("dispatcher.align", arrays="numpy", repeated_experts="allowed")
def repeats_in_align(expert_ids, block_size):
    return block_list(
        [(e, pairs_of(expert_ids, e)) for e in np.unique(expert_ids)], block_size, expert_ids.size
    )


@warpsift.target("dispatcher.permute", arrays="numpy", returns=["sources"], repeated_experts="allowed")
def repeats_in_permute(expert_ids):
    return np.concatenate([pairs_of(expert_ids, e) for e in np.unique(expert_ids)]) // expert_ids.shape[1]


@warpsift.target("dispatcher.combine", arrays="numpy", repeated_experts="allowed")
def repeats_in_combine(expert_output, sources, offsets, tokens):
    """The bug adds an expert's rows in one scatter, which keeps one row for each token."""
    combined = np.zeros((tokens, expert_output.shape[1]))
    for first, end in itertools.pairwise(offsets):
        if is_broken():
            combined[sources[first:end]] += expert_output[first:end]
        else:
            np.add.at(combined, sources[first:end], expert_output[first:end])
    return combined


def block_list(buckets, block_size, filler):
    pairs, experts = [], []
    for expert, bucket in buckets:
        pairs += [*bucket, *[filler] * (-len(bucket) % block_size)]
        experts += [expert] * (len(pairs) // block_size - len(experts))
    return np.array(pairs, np.int32), np.array(experts, np.int32), len(pairs)


@warpsift.target("dispatcher.align", arrays="numpy", sentinel_ids="allowed", sentinel_bucket="first")
def leading_bucket(expert_ids, block_size):
    """The bug gives the sentinels' blocks to expert 0."""
    least = 0 if is_broken() else -1
    buckets = [(max(e, least), np.flatnonzero(expert_ids == e)) for e in np.unique(expert_ids)]
    return block_list(buckets, block_size, expert_ids.size)


@warpsift.target("dispatcher.combine", arrays="numpy", layouts=["row_stride", "offset"], repeatable=True)
def mapped_sum(expert_output, weights, expert_ids, expert_map, combined):
    """The bug looks up an id of -1 in the word before the map. Both leave a row of only -1 untouched."""
    word_before = np.lib.stride_tricks.as_strided(expert_map, (2,), (-4,))[1]
    local = np.append(expert_map, word_before if is_broken() else -1)[expert_ids]
    terms = np.where(local[..., None] >= 0, expert_output.astype(np.float64) * weights[..., None], 0)
    real = (expert_ids >= 0).any(1)
    combined[real] = terms.sum(1)[real]


@pytest.mark.parametrize(
    ("target", "kind", "traits"),
    [
        (shared_router, "oracle/shared_weight", ["scaled", "shared_experts"]),
        (repeats_in_align, "oracle/buckets", ["repeated_expert"]),
        (repeats_in_permute, "oracle/buckets", ["repeated_expert"]),
        (repeats_in_combine, "oracle/sum", ["repeated_expert"]),
        (leading_bucket, "oracle/block_experts", ["sentinel"]),
        (mapped_sum, "padding/padding-leak", ["sentinel"]),
    ],
)
def test_the_bug_is_found_and_its_twin_passes(team, target, kind, traits):
    correct = check(team, target)
    assert (correct.exit_code, correct.report["cases"]) == (0, 150), correct.output
    (finding,) = check(team, target, bug=True).findings
    assert (f"{finding['check']}/{finding['rule']}", finding["traits"]) == (kind, traits)


def test_a_kernel_that_needs_distinct_experts_passes_if_it_does_not_allow_repeats(team):
    assert check(team, repeats_in_permute, "--contract=repeated_experts=never", bug=True).exit_code == 0


@pytest.mark.parametrize(("promise", "exit_code"), [("untouched", 0), ("zero", 1)])
def test_a_row_of_only_sentinels_is_judged_as_declared(team, promise, exit_code):
    assert check(team, mapped_sum, f"--contract=sentinel_rows={promise}").exit_code == exit_code


@pytest.mark.parametrize("target", [shared_router, repeats_in_permute])
def test_the_repro_fails_on_the_bug_and_passes_on_its_twin(team, target):
    (finding,) = check(team, target, bug=True).findings
    ran = team.say("repro", finding["id"], f"--target={__file__}:{target.__name__}")
    assert ran.exit_code == 0, ran.output
    command = [sys.executable, "-m", "pytest", "-q", ran.output.splitlines()[-1]]
    for bugs, exit_code in (("on", 1), ("", 0)):
        environment = {**os.environ, "BUGS": bugs, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        done = subprocess.run(command, cwd=team.folder, env=environment, capture_output=True, text=True)
        assert done.returncode == exit_code, done.stdout
