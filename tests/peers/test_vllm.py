import pytest
from fixes import VLLM_SURVIVOR_COUNT, Edit, scratch_copy
from runs import FINDINGS, broken_rules, check, failing_entries, passed, replay, replay_recipes, side_by_side

RELEASES = {"0.35.0": "", "0.26.0": f"@{side_by_side('vllm-0.26.0')}"}
RECIPES = {
    "sampler.filter": {"vocab": 3, "rows": [{"values": [2, 1, 0], "top_k": 2}]},
    "kv.write": KVW,
    "kv.prefix": {"block_size": 2, "requests": [{"prompt": 2}], "history": [{"run": [{"request": 0}]}]},
}
SOUND = ["torch.top_k_only", "torch.top_k_top_p", "kv.writer", "kv.manager"]
TOP_K_CASES = sorted(FINDINGS.glob("vllm/top-k-*.json"))
# The interpreter takes no batch as tall as the others'.
TOP_P_CASES = [file for file in FINDINGS.glob("vllm/top-p-*.json") if "65-rows" not in file.name]


@pytest.mark.parametrize("release", RELEASES)
def test_the_torch_masks_the_writer_and_the_manager_are_clean(tmp_path, release):
    report = check(tmp_path, f"vllm{RELEASES[release]}", SOUND, cases=100, flags=["--jobs=1"])
    assert report["target_info"]["version"] == release
    assert passed(report) == dict.fromkeys(SOUND, 100)


def test_the_survivor_count_is_found_with_no_saved_case(tmp_path):
    report = check(tmp_path, "vllm:triton.top_k", cases=30, flags=["--fail-fast", "--jobs=1"])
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
    )
    assert failing_entries(replay_recipes(tmp_path, f"vllm@{broken}", SOUND, RECIPES)) == set(SOUND)
    assert not replay_recipes(tmp_path, "vllm", SOUND, RECIPES)["findings"]
