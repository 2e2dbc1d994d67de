"""vLLM's MoE entry points that run on the CPU: the torch router and the Triton kernels."""

from fixes import Edit, scratch_copy
from runs import (
    FINDINGS,
    check,
    failing_entries,
    passed,
    probe,
    replay,
    side_by_side,
    wrong_under_every_contract,
)

ENTRIES = {"route.grouped_topk", "moe.ep_scatter", "moe.ep_gather", "moe.fused_mul_sum"}
MOE = "model_executor/layers/fused_moe"


def test_the_entry_points_are_clean(tmp_path):
    report = check(tmp_path, "vllm:route,moe", cases=20, flags=["--max-elements=500"])
    assert report["findings"] == []
    assert set(passed(report)) == ENTRIES
    assert min(passed(report).values()) > 15


def test_an_older_release_looks_the_id_minus_one_up_in_the_expert_map(tmp_path):
    target = f"vllm:moe.fused_mul_sum@{side_by_side('vllm-0.26.0')}"
    report = replay(tmp_path, target, FINDINGS / "vllm/mul-sum-looks-up-minus-one.json")
    assert failing_entries(report) == {"moe.fused_mul_sum"}


def test_a_bug_planted_behind_each_entry_point_is_caught(tmp_path):
    broken = scratch_copy(
        tmp_path / "broken",
        "vllm",
        "vllm",
        Edit(f"{MOE}/router/grouped_topk_router.py", "topk_weights * routed", "topk_weights / routed"),
        Edit(f"{MOE}/deep_gemm_utils.py", "offs < cur_expert_token_num", "offs < cur_expert_token_num - 1"),
        Edit(f"{MOE}/deep_gemm_utils.py", "accumulator += tmp", "accumulator = tmp"),
        Edit(f"{MOE}/moe_fused_mul_sum.py", "valid & (local_id >= 0)", "valid & (local_id > 0)"),
    )
    assert wrong_under_every_contract(probe(f"vllm:route,moe@{broken}", cases=20)) == ENTRIES
