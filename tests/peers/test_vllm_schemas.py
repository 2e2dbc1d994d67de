"""vLLM's Triton kernels behind the ops that schemas define."""

import pytest
from fixes import Edit, scratch_copy
from runs import (
    FINDINGS,
    broken_rules,
    check,
    failing_entries,
    passed,
    probe,
    replay,
    side_by_side,
    wrong_under_every_contract,
)

SAMPLE = "v1/worker/gpu/sample"
FP8 = "model_executor/layers/quantization/utils/fp8_utils.py"
# A bug behind each entry point that has no known defect, or only one that takes billions of elements.
PLANTED = {
    "logits.allow_list": Edit(
        f"{SAMPLE}/logit_bias.py",
        "i in range(0, vocab_size, LOGITS_BLOCK_SIZE):\n            offset",
        "i in range(0):\n            offset",
    ),
    "logits.bias": Edit(f"{SAMPLE}/logit_bias.py", "logits += bias", "logits -= bias"),
    "logits.penalties": Edit(f"{SAMPLE}/penalties.py", "logits -= pres_penalty *", "logits += 1 +"),
    "logits.grammar": Edit("v1/worker/gpu/structured_outputs.py", "& 1) == 0", "& 1) == 1"),
    "logits.log_probs": Edit(f"{SAMPLE}/logprob.py", "logits - max_val - lse", "logits - max_val + 1"),
    "slots.mapping": Edit("v1/worker/gpu/block_table.py", "size + block_offsets", "size + block_offsets + 1"),
    "blocks.zero": Edit("v1/worker/utils.py", "tl.zeros([BLOCK_SIZE], dtype=tl.int32),", "0x3C003C00,"),
    "blocks.copy": Edit("v1/worker/utils.py", "tl.load(src + offsets, mask=mask)", "0"),
    "layer.rms_norm": Edit("model_executor/determinism/batch_invariant.py", "= 1.0 / rms", "= 2.0 / rms"),
    "layer.mrope": Edit(
        "model_executor/layers/rotary_embedding/mrope.py", "cos_row = t_cos_row +", "cos_row = 1 +"
    ),
    "layer.quantize.groups": Edit(FP8, "    y_s_ptr += g_id\n", "    y_s_ptr += g_id\n    eps = 1e9\n"),
    "attention.unified": Edit(
        "v1/attention/ops/triton_unified_attention.py",
        "        value_cache_ptr=v,",
        "        value_cache_ptr=k,",
    ),
}
TARGET = f"vllm:{','.join(PLANTED)}"
SMALL = ["--max-elements=2000"]


def test_the_entry_points_without_a_defect_are_clean(tmp_path):
    report = check(tmp_path, TARGET, cases=3, flags=SMALL)
    assert report["findings"] == []
    assert passed(report) == dict.fromkeys(PLANTED, 3)


def test_a_bug_planted_behind_each_of_them_is_caught(tmp_path):
    broken = scratch_copy(tmp_path / "broken", "vllm", "vllm", *PLANTED.values())
    assert wrong_under_every_contract(probe(f"{TARGET}@{broken}", cases=3)) == set(PLANTED)


@pytest.mark.parametrize(
    ("entry", "case"),
    [
        ("logits.allow_list_and_bias", "bias-races-with-the-allow-list"),
        ("logits.ranks", "rank-of-a-masked-token-counts-padding"),
    ],
)
def test_a_saved_case_shows_its_defect(entry, case, tmp_path):
    assert failing_entries(replay(tmp_path, f"vllm:{entry}", FINDINGS / f"vllm/{case}.json")) == {entry}


@pytest.mark.parametrize(("release", "races"), [("0.23.0", True), ("0.26.0", False)])
def test_the_race_in_the_allow_list(release, races, tmp_path):
    target = f"vllm:logits.allow_list@{side_by_side(f'vllm-{release}')}"
    report = check(tmp_path, target, cases=20, flags=["--fail-fast", *SMALL])
    assert broken_rules(report) == ({("logits.allow_list", "global-memory")} if races else set())
