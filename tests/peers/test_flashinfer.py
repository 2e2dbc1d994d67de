"""FlashInfer's headers on the emulator."""

import importlib.util
import json
import re
import shutil
from pathlib import Path

import pytest
from runs import FINDINGS, broken_rules, command, replay, side_by_side

import warpsift
from warpsift.testing import FindingsError, check

NEWEST = side_by_side("flashinfer-python-0.7.8")
QUICK_IN_NEWEST = "top_k_sampling,min_p,top_p_renorm,top_k_renorm,top_k_mask,chain,append"
# The other two functions take as long to compile as all of these, and share the ragged top-k's kernels.
QUICK = f"{QUICK_IN_NEWEST},softmax,sampling,top_p_sampling,top_k_top_p,top_k_ragged,fused_topk"
INDEX_DEFECTS = [
    f"headers.{setting}_sampling_from_probs.{variant}"
    for setting in ("top_k", "min_p")
    for variant in ("per_row", "nondeterministic")
]


def is_min_p_at_a_uniform_of_1(finding):
    return "min_p_sampling" in finding["entry"] and finding["rule"] == "possible_token"


def usual_entries(target):
    """Flags for all but the edge cases and the router, whose many findings start two workers each."""
    names = re.findall(r"^headers\S+", command("list", f"--target={target}").stdout, re.MULTILINE)
    return [f"--entry={name}" for name in names if "edge_cases" not in name and "fused_topk" not in name]


@pytest.fixture
def run(tmp_path):
    """Checks without saved cases, and returns the report, with or without findings."""

    def run(target, cases=40, flags=(), device="cpu", elements=2000, **keywords):
        (tmp_path / "empty").mkdir(exist_ok=True)
        flags = [f"--corpus={tmp_path / 'empty'}", f"--max-elements={elements}", *flags]
        try:
            return check(target, cases=cases, device=device, out=tmp_path / "out", flags=flags, **keywords)
        except FindingsError as error:
            return error.report

    return run


def test_the_entry_points_run_and_only_the_known_defects_are_found(run):
    target = f"flashinfer:{QUICK}"
    report = run(target, flags=["--shrink-time=1s", *usual_entries(target)])
    assert report["target_info"]["version"] == "0.6.18"
    assert len(report["entries"]) == 39
    assert all(entry["cases"] > 30 for entry in report["entries"])
    seeds = [finding for finding in report["findings"] if finding["rule"] == "row-seeds-ignored"]
    chain = [finding for finding in report["findings"] if "chain" in finding["entry"]]
    others = [f for f in report["findings"] if f not in seeds + chain and not is_min_p_at_a_uniform_of_1(f)]
    assert all(finding["rule"] in ("tokens", "acceptance", "replacement") for finding in chain)
    assert seeds and all(finding["entry"].endswith(".per_row") for finding in seeds)
    assert {finding["entry"] for finding in others} == set(INDEX_DEFECTS)
    assert all("indices" in finding["traits"] for finding in others)


@pytest.mark.usefixtures("all_kernels")
@pytest.mark.parametrize("where", ["", f"@{NEWEST}"], ids=["0.6.18", "0.7.8"])
def test_every_selection_is_clean(run, where):
    target = f"flashinfer:top_k,top_k_ragged,top_k_page{where}"
    report = run(target, op="sampler.select", flags=["--shrink-time=1s"])
    assert len(report["entries"]) == 26
    assert all(finding["entry"].endswith(".edge_cases") for finding in report["findings"])


def test_the_edge_cases_find_a_misaligned_row_an_empty_batch_and_a_far_row(run):
    flags = ["--entry=headers.top_k_sampling_from_probs.edge_cases", "--shrink-time=1s"]
    findings = run(f"flashinfer:{QUICK}", cases=500, elements=100, flags=flags)["findings"]
    for rule, trait in (("misaligned", "strided"), ("refused", "empty"), ("survivors", "far")):
        assert any(finding["rule"] == rule and trait in finding["traits"] for finding in findings), rule


def routed(run, target, *variants, **contract):
    """The rules that the router breaks, with the variant that breaks each."""
    flags = ["--shrink-time=1s", *(f"--entry=headers.fused_topk_deepseek.{name}" for name in variants)]
    report = run(target, cases=60, flags=flags, contract=contract)
    return {(entry.rpartition(".")[2], rule) for entry, rule in broken_rules(report)}


def test_the_router_chooses_right_for_few_groups_and_reads_out_of_bounds_for_many(run):
    # These allow for the sigmoid and the empty batch of 0.6.18, whose saved cases are replayed below.
    allowances = {"score_error": "absolute", "underflow_weights": "unspecified", "limits.tokens.min": 1}
    broken = routed(run, f"flashinfer:{QUICK}", "few_groups", "grouped", **allowances)
    assert ("grouped", "out-of-bounds") in broken
    # The approximate tanh of 0.6.18 also costs the weights their last digits.
    assert {rule for variant, rule in broken if variant == "few_groups"} <= {"weights"}


@pytest.mark.usefixtures("all_kernels")
def test_the_newest_router_fails_only_with_many_groups(run):
    broken = routed(run, f"flashinfer:fused_topk@{NEWEST}")
    assert {variant for variant, _ in broken} == {"grouped"}


def test_tied_maxima_are_found_only_if_the_caller_relies_on_the_first(run, tmp_path):
    target = "flashinfer:top_k_top_p_sampling_from_probs.joint.scalar"
    assert run(target, cases=100)["findings"] == []
    (finding,) = run(target, cases=100, flags=["--fail-fast"], contract={"greedy": "first_argmax"})[
        "findings"
    ]
    recipe = json.loads((tmp_path / "out" / finding["case"]).read_text())["recipe"]
    (row,) = recipe["rows"]
    assert (recipe["vocab"], row["top_k"]) == (2, 1)
    assert "--contract greedy=first_argmax" in finding["replay"]


def test_the_newest_release_is_clean_on_small_cases(run):
    target = f"flashinfer:{QUICK_IN_NEWEST}@{NEWEST}"
    report = run(target, flags=["--shrink-time=1s", *usual_entries(target)])
    assert report["target_info"]["version"] == "0.7.8"
    # No release has fixed the chain's draft that is rejected without a residual, or min-p's last token.
    assert all("chain" in f["entry"] or is_min_p_at_a_uniform_of_1(f) for f in report["findings"])


def test_the_emulator_runs_the_samplers_that_need_sm_90(run):
    # From 8,192 tokens on, a cluster of thread blocks samples each row.
    flags = ["--entry=headers.top_k_sampling_from_probs.scalar"]
    target = f"flashinfer:{QUICK_IN_NEWEST}@{NEWEST}"
    report = run(target, cases=5, flags=flags, elements=30000, contract={"limits.vocab.min": 9000})
    assert (report["device_info"]["architecture"], report["findings"]) == ("sm_90", [])

    (source,) = (source for source in report["sources"] if source["path"].endswith("/sampling.cuh"))
    before_kernel = Path(source["path"]).read_text().partition("void TopKSamplingFromProbKernel(")[0]
    start = before_kernel.count("\n") + 1
    assert any(start <= line < start + 10 for line in source["never_run"]), "the one-block kernel ran"


@pytest.mark.parametrize(
    ("case", "entry", "fixed"),
    [
        ("top-p-of-one-drops-tokens", "top_p_renorm_probs.deterministic", False),
        ("top-k-renorm-refuses-a-vocabulary", "top_k_renorm_probs.scalar", True),
        ("top-k-mask-refuses-a-vocabulary", "top_k_mask_logits.scalar", True),
        ("chain-without-residual", "chain_speculative_sampling.scalar", False),
        ("chain-rejects-an-equal-draft", "chain_speculative_sampling.scalar", False),
        ("later-seeds-are-ignored", "min_p_sampling_from_probs.per_row", True),
        ("top-k-of-another-row", "top_k_sampling_from_probs.per_row", True),
        ("min-p-of-another-row", "min_p_sampling_from_probs.per_row", True),
        ("misaligned-rows-fault", "top_k_mask_logits.edge_cases", False),
        ("append-faults-on-a-misaligned-source", "append_paged_kv_cache.edge_cases", False),
        ("empty-batch-raises", "min_p_sampling_from_probs.edge_cases", False),
        ("top-p-renorm-dies-on-an-empty-batch", "top_p_renorm_probs.edge_cases", False),
        ("row-past-2-to-the-32-wraps", "top_k_sampling_from_probs.edge_cases", False),
    ],
)
def test_a_saved_defect_fails_until_the_release_that_fixes_it(case, entry, fixed, tmp_path):
    # These are the selections of the tests above, so their plugins are already linked.
    file, only = FINDINGS / f"flashinfer/{case}.json", f"--entry=headers.{entry}"
    assert replay(tmp_path, f"flashinfer:{QUICK}", file, only)["findings"]
    assert bool(replay(tmp_path, f"flashinfer:{QUICK_IN_NEWEST}@{NEWEST}", file, only)["findings"]) != fixed


@pytest.mark.parametrize(
    ("case", "variant", "rule"),
    [
        ("ignores-groups-past-eight", "grouped", "out-of-bounds"),
        ("keeps-at-most-four-groups", "grouped", "choice"),
        ("reads-unset-shared-memory", "ungrouped", "out-of-bounds"),
        ("loses-small-scores", "ungrouped", "weights"),
        ("misreads-strided-rows", "edge_cases", "choice"),
    ],
)
def test_a_saved_defect_of_the_router_fails(case, variant, rule, tmp_path):
    file, entry = FINDINGS / f"flashinfer/router-{case}.json", f"headers.fused_topk_deepseek.{variant}"
    assert broken_rules(replay(tmp_path, f"flashinfer:{QUICK}", file, f"--entry={entry}")) == {(entry, rule)}


def test_an_edit_to_a_checkout_is_compiled_and_found(run, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    data = Path(importlib.util.find_spec("flashinfer").origin).parent / "data"
    checkout = tmp_path / "checkout"
    shutil.copytree(data / "include", checkout / "include")
    for folder in ("flashinfer", "3rdparty"):
        (checkout / folder).mkdir()
    (checkout / "flashinfer/__init__.py").touch()
    (checkout / "3rdparty/cccl").symlink_to(data / "cccl")
    assert run(f"flashinfer:append_paged_kv_cache.pair@{checkout}")["findings"] == []
    assert [path.name for path in tmp_path.glob("cache/**/*.o")] == ["append_paged_kv_cache.o"]

    header = checkout / "include/flashinfer/page.cuh"
    header.write_text(header.read_text().replace("i * append_v_stride_n", "i * append_k_stride_n"))
    assert run(f"flashinfer:append_paged_kv_cache.pair@{checkout}", flags=["--fail-fast"])["findings"]

    header.write_text("#error half-written")
    with pytest.raises(warpsift.Unavailable, match="half-written"):
        run(f"flashinfer:append_paged_kv_cache.pair@{checkout}")


def test_an_unknown_entry_point_is_bad_usage(run):
    with pytest.raises(warpsift.BadTarget, match=r"headers\.softmax\.per_row"):
        run("flashinfer:beam_search")
