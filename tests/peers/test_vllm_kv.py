from fixes import Edit, scratch_copy
from runs import check, passed, probe, side_by_side, wrong_under_every_contract

FORMS = ["kv.writer", "kv.writer_5d", "kv.writer_5d_interleaved"]
ON_THE_CPU = {*FORMS, *(f"{form}_float8" for form in FORMS), "kv.manager"}


def test_the_triton_writers_and_the_manager_are_clean(tmp_path):
    report = check(tmp_path, "vllm:kv", cases=10, flags=["--max-elements=200"])
    assert report["findings"] == []
    assert passed(report) == dict.fromkeys(ON_THE_CPU, 10)


def test_a_bug_planted_behind_each_entry_point_is_caught(tmp_path):
    writer = "v1/attention/ops/triton_reshape_and_cache_flash.py"
    broken = scratch_copy(
        tmp_path / "broken",
        "vllm",
        "vllm",
        Edit(writer, "tgt_idx_v = tgt_idx_k", "tgt_idx_v = tgt_idx_k * 0"),
        Edit(writer, "+ cur_dim * dim_stride_v", "+ 0"),
        Edit(writer, "+ cur_dim * INTERLEAVED_V_PACK_FACTOR", "+ 0"),
        Edit("v1/core/kv_cache_manager.py", "self.coordinator.free(request)", "pass"),
    )
    assert wrong_under_every_contract(probe(f"vllm:kv@{broken}", cases=4)) == ON_THE_CPU


def test_the_older_manager_confuses_requests_with_no_saved_case():
    sections = probe(f"vllm:kv.manager@{side_by_side('vllm-0.26.0')}", cases=400)
    assert wrong_under_every_contract(sections) == {"kv.manager"}
    assert "whose LoRA adapter is" in sections["kv.manager"]
