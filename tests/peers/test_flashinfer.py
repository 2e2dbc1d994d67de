"""FlashInfer's headers on the emulator."""

import importlib.util
import json
import shutil
from pathlib import Path

import pytest
from runs import FINDINGS, replay, side_by_side

import warpsift
from warpsift.testing import FindingsError, check

NEWEST = side_by_side("flashinfer-python-0.7.8")
QUICK_IN_NEWEST = "top_k_sampling,min_p,top_p_renorm,top_k_renorm,top_k_mask,chain,append"
# The other two functions take as long to compile as all of these, and share the ragged top-k's kernels.
QUICK = f"{QUICK_IN_NEWEST},softmax,sampling,top_p_sampling,top_k_top_p,top_k_ragged"
INDEX_DEFECTS = [
    f"headers.{setting}_sampling_from_probs.{variant}"
    for setting in ("top_k", "min_p")
    for variant in ("per_row", "nondeterministic")
]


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
    report = run(f"flashinfer:{QUICK}", flags=["--shrink-time=1s"])
    assert report["target_info"]["version"] == "0.6.18"
    assert len(report["entries"]) == 38
    assert all(entry["cases"] > 30 for entry in report["entries"])
    seeds = [finding for finding in report["findings"] if finding["rule"] == "row-seeds-ignored"]
    others = [finding for finding in report["findings"] if finding not in seeds]
    assert seeds and all(finding["entry"].endswith(".per_row") for finding in seeds)
    assert {finding["entry"] for finding in others} == set(INDEX_DEFECTS)
    assert all("indices" in finding["traits"] for finding in others)


@pytest.mark.usefixtures("all_kernels")
@pytest.mark.parametrize("where", ["", f"@{NEWEST}"], ids=["0.6.18", "0.7.8"])
def test_every_selection_is_clean(run, where):
    report = run(f"flashinfer{where}", op="sampler.select")
    assert (len(report["entries"]), report["findings"]) == (18, [])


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
    report = run(f"flashinfer:{QUICK_IN_NEWEST}@{NEWEST}")
    assert (report["target_info"]["version"], report["findings"]) == ("0.7.8", [])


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
    ],
)
def test_a_saved_defect_fails_until_the_release_that_fixes_it(case, entry, fixed, tmp_path):
    # The selections of the tests above, whose plugins are linked already.
    file, only = FINDINGS / f"flashinfer/{case}.json", f"--entry=headers.{entry}"
    assert replay(tmp_path, f"flashinfer:{QUICK}", file, only)["findings"]
    assert bool(replay(tmp_path, f"flashinfer:{QUICK_IN_NEWEST}@{NEWEST}", file, only)["findings"]) != fixed


def test_an_edit_to_a_checkout_is_compiled_and_found(run, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    data = Path(importlib.util.find_spec("flashinfer").origin).parent / "data"
    checkout = tmp_path / "checkout"
    shutil.copytree(data / "include", checkout / "include")
    for folder in ("flashinfer", "3rdparty"):
        (checkout / folder).mkdir()
    (checkout / "flashinfer/__init__.py").touch()
    (checkout / "3rdparty/cccl").symlink_to(data / "cccl")
    assert run(f"flashinfer:append_paged_kv@{checkout}")["findings"] == []
    assert [path.name for path in tmp_path.glob("cache/**/*.o")] == ["append_paged_kv_cache.o"]

    header = checkout / "include/flashinfer/page.cuh"
    header.write_text(header.read_text().replace("i * append_v_stride_n", "i * append_k_stride_n"))
    assert run(f"flashinfer:append_paged_kv@{checkout}", flags=["--fail-fast"])["findings"]

    header.write_text("#error half-written")
    with pytest.raises(warpsift.Unavailable, match="half-written"):
        run(f"flashinfer:append_paged_kv@{checkout}")


def test_an_unknown_entry_point_is_bad_usage(run):
    with pytest.raises(warpsift.BadTarget, match=r"headers\.softmax\.per_row"):
        run("flashinfer:beam_search")
