import pytest
from fixes import VLLM_SURVIVOR_COUNT, Edit, scratch_copy
from runs import (
    FINDINGS,
    broken_rules,
    check,
    passed,
    probe,
    replay,
    side_by_side,
    wrong_under_every_contract,
)

RELEASES = {"0.35.0": "", "0.26.0": f"@{side_by_side('vllm-0.26.0')}"}
SOUND = [
    "torch.top_k_only",
    "torch.top_k_top_p",
    "runner_v2.min_p",
    "runner_v2.gumbel",
    "rejection.runner_v2",
    "route.grouped_topk",
    "kv.writer",
    "kv.writer_float8",
    "kv.manager",
]
TOP_K_CASES = sorted(FINDINGS.glob("vllm/top-k-*.json"))
# The interpreter takes no batch as tall as the others'.
TOP_P_CASES = [file for file in FINDINGS.glob("vllm/top-p-*.json") if "65-rows" not in file.name]


@pytest.mark.parametrize("release", RELEASES)
def test_all_but_the_triton_masks_are_clean(tmp_path, release):
    entries = SOUND + (["rejection.runner_v1"] if release == "0.26.0" else [])
    report = check(tmp_path, f"vllm{RELEASES[release]}", entries, cases=20, flags=["--max-elements=2000"])
    assert (report["target_info"]["version"], report["findings"]) == (release, [])
    assert set(passed(report)) == set(entries)
    assert min(passed(report).values()) > 10


def test_the_survivor_count_is_found_with_no_saved_case(tmp_path):
    report = check(tmp_path, "vllm:triton.top_k", cases=30, flags=["--fail-fast"])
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


def test_a_bug_planted_behind_each_clean_entry_point_is_caught(tmp_path):
    masks = "v1/sample/ops/topk_topp_sampler.py"
    broken = scratch_copy(
        tmp_path / "broken",
        "vllm",
        "vllm",
        Edit(masks, "masked_fill_(logits < top_k_mask", "masked_fill_(logits <= top_k_mask"),
        Edit(masks, "logits_sort < top_k_mask", "logits_sort <= top_k_mask"),
        Edit(
            "v1/attention/ops/triton_reshape_and_cache_flash.py",
            "tgt_idx_v = tgt_idx_k",
            "tgt_idx_v = tgt_idx_k - block_offset * page_stride",
        ),
        Edit("v1/core/kv_cache_manager.py", "self.coordinator.free(request)", "pass"),
        Edit("v1/worker/gpu/sample/min_p.py", "max_val + tl.log(min_p)", "max_val + 2 * tl.log(min_p)"),
        Edit("v1/worker/gpu/sample/gumbel.py", "block_idx * BLOCK_SIZE + idx", "block_idx * BLOCK_SIZE"),
        Edit(
            "v1/worker/gpu/spec_decode/rejection_sampler_utils.py",
            "target_logprob > tl.log(u)",
            "target_logprob < tl.log(u)",
        ),
        Edit(
            "model_executor/layers/fused_moe/router/grouped_topk_router.py",
            "topk_weights * routed",
            "topk_weights / routed",
        ),
    )
    assert wrong_under_every_contract(probe(f"vllm@{broken}", SOUND, cases=30)) == set(SOUND)
