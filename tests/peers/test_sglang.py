"""SGLang's entry points on the emulator, besides the MoE kernels. CUDA is slow to compile, so few use it."""

import pytest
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

CACHES = {"kv.radix_cache", "kv.unified_radix_cache"}
KERNELS = {
    *("sampler.torch", "sampler.seeded", "filter.softmax", "filter.top_k", "filter.top_p", "select.torch"),
    *("verify.chain", "verify.target_only_triton", "verify.greedy_triton"),
    *("kv.reshape_and_cache_flash", "kv.reshape_and_cache_flash_float8", "kv.mla", "kv.mla_float8"),
    "select.v1",
}
TARGET = f"sglang:{','.join(sorted(KERNELS | CACHES))}"
OPS = "kernels/ops"


@pytest.fixture(autouse=True)
def with_nvml(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(side_by_side("nvidia-ml-py-13.620.70")))


def test_the_entry_points_are_clean(tmp_path):
    report = check(tmp_path, TARGET, cases=5, flags=["--max-elements=200"])
    assert report["findings"] == []
    assert passed(report) == dict.fromkeys(KERNELS | CACHES, 5)


def test_the_older_release_is_clean(tmp_path):
    target = f"sglang:sampler.seeded,kv.radix_cache@{side_by_side('sglang-0.5.23')}"
    report = check(tmp_path, target, cases=20, flags=["--max-elements=200"])
    assert report["findings"] == []
    assert list(passed(report).values()) == [20, 20]


def test_the_saved_case_shows_a_seeded_token_depend_on_its_batch(tmp_path):
    case = FINDINGS / "sglang/seeded-token-depends-on-the-batch.json"
    assert failing_entries(replay(tmp_path, "sglang:sampler.seeded", case)) == {"sampler.seeded"}


def test_a_bug_planted_behind_each_entry_point_is_caught(tmp_path):
    softmax = "        return torch.softmax(logits / temperatures, dim=-1)\n\n    probs = "
    broken = scratch_copy(
        tmp_path / "broken",
        "sglang",
        "sglang",
        Edit("srt/layers/sampler.py", "        >= top_ks.view(-1, 1)\n", "        > top_ks.view(-1, 1)\n"),
        Edit(f"{OPS}/sampling/softmax_triton.py", softmax, softmax.replace("/", "*")),
        Edit(f"{OPS}/sampling/renorm_triton.py", "values / denominator", "values * denominator"),
        Edit(f"{OPS}/sampling/renorm_triton.py", "p / kept_sum", "p * kept_sum"),
        Edit(
            "srt/layers/attention/dsa/dsa_topk_backend.py",
            "topk_op(masked_logits,",
            "topk_op(-masked_logits,",
        ),
        Edit(
            f"{OPS}/speculative/reject_sampling.py", "u = coin_final * norm_sum\n    cum", "u = -1.0\n    cum"
        ),
        Edit(f"{OPS}/speculative/target_only_sampling.py", "accepted, sampled_id)", "accepted, 0)"),
        Edit(
            f"{OPS}/speculative/spec_tree.py",
            "(draft_token == target_token)",
            "(draft_token != target_token)",
        ),
        Edit(f"{OPS}/kvcache/cache_ops.py", "value_cache_ptr + tgt_v, v,", "value_cache_ptr + tgt_v, k,"),
        Edit(
            f"{OPS}/kvcache/mla_buffer.py",
            "downcast.\n    tl.store(dst_ptr, src,",
            "downcast.\n    tl.store(dst_ptr, -src,",
        ),
        Edit(
            f"{OPS}/kvcache/mla_buffer.py",
            "is_nope, src_nope, src_rope)\n\n    tl",
            "is_nope, src_rope, src_nope)\n\n    tl",
        ),
        Edit(
            "kernels/jit/csrc/deepseek_v4/topk_v1.cuh",
            "threadIdx.x; tx < length)",
            "threadIdx.x; tx <= length)",
        ),
        Edit("srt/mem_cache/radix_cache.py", "if node.lock_ref == 1:", "if node.lock_ref == 0:"),
        Edit(
            "srt/mem_cache/unified_radix_cache.py",
            "self.tree_core.dec_lock_ref(node_id, params, skip_swa)",
            "DecLockRefResult()",
        ),
    )
    sections = probe(f"{TARGET}@{broken}", cases=12)
    assert wrong_under_every_contract(sections) == KERNELS | CACHES
