import json

import pytest
from fixes import VLLM_SURVIVOR_COUNT, Edit, scratch_copy
from runs import FINDINGS, broken_rules, check, failing_entries, passed, replay, side_by_side

RUNNER = [f"runner_v2.{name}" for name in ("temperature", "min_p", "gumbel", "draft", "log_probs")]
REJECTION = [f"rejection.{name}" for name in ("runner_v2", "placeholders", "drafter")]
SOUND = ["torch.top_k_only", "torch.top_k_top_p", *RUNNER, *REJECTION]
SOUND_IN_OLDEST = [
    *("torch.top_k_only", "torch.top_k_top_p", "runner_v2.min_p", "runner_v2.gumbel"),
    *("rejection.runner_v1", "route.grouped_topk", "kv.writer", "kv.writer_float8"),
]
RELEASES = {"0.35.0": "", "0.26.0": f"@{side_by_side('vllm-0.26.0')}"}
TOP_K_CASES = sorted(FINDINGS.glob("vllm/top-k-*.json"))
# Two of these defects need over 64 rows, where another kernel takes over.
TOP_P_CASES = [*FINDINGS.glob("vllm/top-p-*-of-65-rows.json"), FINDINGS / "vllm/top-p-empties-a-row.json"]
SMALL = ["--max-elements=200"]
SAMPLE = "v1/worker/gpu/sample"
PLAIN_CASES = [
    ("filter", {"vocab": 2, "rows": [{"values": [0, 1], "top_k": 1}]}),
    ("filter", {"vocab": 2, "rows": [{"values": [0, 1], "min_p": 0.5}]}),
    ("filter", {"vocab": 2, "rows": [{"values": [0, 1], "temperature": 4}], "request_ids": {"unused": 1}}),
    ("sample", {"vocab": 3, "rows": [{"values": ["-inf", 0, 0]}]}),
    ("verify", {"vocab": 2, "requests": [{"drafts": [{"token": 0, "target": {"values": [0, 1]}}]}]}),
]


@pytest.mark.parametrize(
    ("release", "entries"),
    [
        ("0.35.0", SOUND),
        ("0.26.0", SOUND_IN_OLDEST),
    ],
)
def test_all_but_the_triton_masks_are_clean(tmp_path, release, entries):
    # Both releases draw past the vocabulary for NaN, which has a saved case below.
    flags = ["--contract=non_finite=never", *SMALL]
    target = f"vllm:{','.join(entries)}{RELEASES[release]}"
    report = check(tmp_path, target, cases=6, flags=flags)
    assert (report["target_info"]["version"], report["findings"]) == (release, [])
    assert set(passed(report)) == set(entries)
    assert min(passed(report).values()) > 3


def test_the_saved_case_draws_past_the_vocabulary(tmp_path):
    case = FINDINGS / "vllm/sampler-draws-past-the-vocabulary-for-nan.json"
    assert failing_entries(replay(tmp_path, "vllm:runner_v2.gumbel", case)) == {"runner_v2.gumbel"}


def test_the_survivor_count_is_found_with_no_saved_case(tmp_path):
    report = check(tmp_path, "vllm:triton.top_k", cases=30, flags=["--fail-fast", *SMALL])
    assert broken_rules(report) == {("triton.top_k", "survivors")}


@pytest.mark.parametrize("release", RELEASES)
def test_every_saved_case_fails_the_triton_kernel(tmp_path, release):
    files = TOP_K_CASES + TOP_P_CASES
    report = replay(tmp_path, f"vllm:triton.top_k_top_p{RELEASES[release]}", *files)
    assert report["entries"][0]["failed"] == len(files) > 0
    assert broken_rules(report) == {("triton.top_k_top_p", "survivors")}


def test_an_exact_search_passes_the_top_k_cases(tmp_path):
    fixed = scratch_copy(tmp_path / "fixed", "vllm", "vllm", VLLM_SURVIVOR_COUNT)
    assert passed(replay(tmp_path, f"vllm:triton.top_k@{fixed}", *TOP_K_CASES)) == {"triton.top_k": 3}


def test_the_triton_kernel_of_0_36_runs_and_passes_the_saved_cases(tmp_path):
    files = TOP_K_CASES + TOP_P_CASES
    report = replay(tmp_path, f"vllm:triton.top_k_top_p@{side_by_side('vllm-0.36.0')}", *files)
    assert passed(report) == {"triton.top_k_top_p": len(files)}


def test_min_p_looked_up_by_token_turns_the_gate_red(tmp_path):
    regression = Edit(f"{SAMPLE}/min_p.py", "min_p_ptr + req_state_idx", "min_p_ptr + token_idx")
    broken = scratch_copy(tmp_path / "broken", "vllm", "vllm", regression)
    flags = ["--baseline=vllm:runner_v2.min_p", *SMALL]
    findings = check(tmp_path, f"vllm:runner_v2.min_p@{broken}", cases=8, flags=flags)["findings"]
    assert {finding["status"] for finding in findings} == {"broken"}
    assert all("request_ids" in finding["traits"] for finding in findings)


def test_a_bug_planted_behind_each_clean_entry_point_is_caught(tmp_path):
    masks = "v1/sample/ops/topk_topp_sampler.py"
    broken = scratch_copy(
        tmp_path / "broken",
        "vllm",
        "vllm",
        Edit(masks, "masked_fill_(logits < top_k_mask", "masked_fill_(logits <= top_k_mask"),
        Edit(masks, "logits_sort < top_k_mask", "logits_sort <= top_k_mask"),
        Edit(f"{SAMPLE}/min_p.py", "max_val + tl.log(min_p)", "max_val + 2 * tl.log(min_p)"),
        Edit(f"{SAMPLE}/gumbel.py", "temperature_ptr + req_state_idx", "temperature_ptr + token_idx"),
        Edit(f"{SAMPLE}/gumbel.py", "block_idx * BLOCK_SIZE + idx", "block_idx * BLOCK_SIZE"),
        Edit(f"{SAMPLE}/logprob.py", "logits - max_val - lse", "logits - max_val"),
        Edit(
            "v1/worker/gpu/spec_decode/rejection_sampler_utils.py",
            "target_logprob > tl.log(u)",
            "target_logprob < tl.log(u)",
        ),
    )
    # A replay needs one worker, where a search would start two more for each finding.
    files = [tmp_path / f"{index}.json" for index in range(len(PLAIN_CASES))]
    for file, (op, recipe) in zip(files, PLAIN_CASES, strict=True):
        file.write_text(json.dumps({"format": 1, "op": f"sampler.{op}", "recipe": recipe}))
    report = replay(tmp_path, f"vllm:torch,runner_v2,rejection@{broken}", *files)
    assert failing_entries(report) == set(SOUND)
    assert ("runner_v2.log_probs", "raw_log_probs") in broken_rules(report)
