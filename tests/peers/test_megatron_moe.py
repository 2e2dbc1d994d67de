from fixes import Edit, scratch_copy
from runs import check, passed, probe, wrong_under_every_contract

SUMS = ["moe.weighted_sum", "moe.sum", "moe.sum_float64"]


def test_the_sums_are_clean(tmp_path):
    report = check(tmp_path, "megatron", SUMS, cases=20, flags=["--max-elements=500"])
    assert not report["findings"]
    assert passed(report) == dict.fromkeys(SUMS, 20)


def test_a_sum_that_skips_the_first_local_expert_is_caught(tmp_path):
    file = "inference/moe/vllm_fused_moe.py"
    checkout = scratch_copy(
        tmp_path / "checkout",
        "megatron-core",
        "megatron/core",
        Edit(file, "is_local = t_mask & (lid >= 0)", "is_local = t_mask & (lid > 0)"),
        Edit(file, "if lid >= 0 and lid < num_local_experts:", "if lid > 0 and lid < num_local_experts:"),
    )
    assert wrong_under_every_contract(probe(f"megatron@{checkout}", SUMS, cases=10)) == set(SUMS)
