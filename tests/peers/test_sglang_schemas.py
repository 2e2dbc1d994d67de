"""SGLang's Triton entry points for the ops that schemas define, on the emulator."""

import pytest
from fixes import Edit, scratch_copy
from runs import check, passed, probe, side_by_side, wrong_under_every_contract

OPS = "kernels/ops"
LOGSUMEXP = "srt/layers/logsumexp.py"
KV_INDICES = f"{OPS}/attention/kv_indices.py"
ALLOCATOR = f"{OPS}/memory/allocator.py"
BUGS = {
    "logits.bitmask": Edit(f"{OPS}/grammar/bitmask_ops.py", "& 1) == 0", "& 1) == 1"),
    "logits.bias": Edit(f"{OPS}/sampling/logit_bias.py", "float32) + values", "float32) - values"),
    "logprobs.chosen": Edit(LOGSUMEXP, "tl.sum(tl.exp(x - m_blk))", "tl.sum(tl.exp(x - m_blk)) + 1"),
    "slots.kv_indices": Edit(KV_INDICES, "kv_indices_offset + offset, data, mask=mask)", "offset, -1, mask)"),
    "slots.positions": Edit(
        f"{OPS}/attention/position.py", "prefix_len + offset,", "prefix_len + offset + 1,"
    ),
    "slots.alloc_decode": Edit(ALLOCATOR, "pre_len = seq_len - 1", "pre_len = seq_len"),
    "slots.alloc_extend": Edit(ALLOCATOR, "last_loc + 1 + offset_one_page", "last_loc + offset_one_page"),
    "slots.draft": Edit(
        f"{OPS}/speculative/cache_locs.py",
        "token_pool + kv_start + copy_offset, mask=mask)",
        "token_pool + copy_offset, mask=mask)",
    ),
    "copy.zero_pages": Edit(
        f"{OPS}/kvcache/zero_pages.py",
        "words, pages.to(torch.int64), page_words,",
        "words, pages.to(torch.int64) * 0, page_words,",
    ),
    "copy.pages": Edit(f"{OPS}/kvcache/copy_pages.py", "if src != dst:", "if src == dst:"),
    "quantize.group_triton": Edit(
        f"{OPS}/quantization/fp8_kernel.py", "y * y_s_inv, bit8_min", "-y * y_s_inv, bit8_min"
    ),
    "quantize.indexer": Edit(f"{OPS}/quantization/act_quant_triton.py", "x / scale_b", "x * scale_b"),
}
# The grammar mask has a defect with strided rows.
CLEAN = {*BUGS, "attend.decode"} - {"logits.bitmask"}


@pytest.fixture(autouse=True)
def with_nvml(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(side_by_side("nvidia-ml-py-13.620.70")))


def test_the_entry_points_are_clean(tmp_path):
    report = check(tmp_path, f"sglang:{','.join(sorted(CLEAN))}", cases=3, flags=["--max-elements=2000"])
    assert report["findings"] == []
    assert passed(report) == dict.fromkeys(CLEAN, 3)


def test_a_bug_planted_behind_each_small_kernel_is_caught(tmp_path):
    broken = scratch_copy(tmp_path / "broken", "sglang", "sglang", *BUGS.values())
    sections = probe(f"sglang:{','.join(BUGS)}@{broken}", cases=6)
    assert wrong_under_every_contract(sections) == set(BUGS)
