from fixes import Edit, scratch_copy
from runs import check, passed, probe, wrong_under_every_contract

# layer.mla_rope is not here, since it compiles eight configurations for each case.
ENTRIES = [
    "log_probs.context",
    "log_probs.batch_invariant",
    "mtp.draft_step",
    "layer.mxfp8",
    "layer.rms_norm",
]


def test_the_log_probs_the_draft_step_and_the_layers_are_clean(tmp_path):
    report = check(tmp_path, "megatron", ENTRIES, cases=10, flags=["--max-elements=500"])
    assert report["findings"] == []
    assert set(passed(report)) == set(ENTRIES)
    assert min(passed(report).values()) > 0


def test_a_bug_planted_behind_each_entry_point_is_caught(tmp_path):
    invariant = "transformer/custom_layers/batch_invariant_kernels.py"
    checkout = scratch_copy(
        tmp_path / "checkout",
        "megatron-core",
        "megatron/core",
        Edit(
            "inference/contexts/dynamic_context.py",
            "return F.log_softmax(logits,",
            "return F.softmax(logits,",
        ),
        Edit(invariant, "vals - max_val - log_sum_exp", "vals - max_val + log_sum_exp"),
        Edit(invariant, "        rsigma = torch.rsqrt(ms + eps)", "        rsigma = ms + eps"),
        Edit(
            "inference/text_generation_controllers/mtp_utils_triton.py",
            "positions % BLOCK_SIZE_TOKENS, 0)",
            "0, 0)",
        ),
        Edit("inference/quantization/mxfp8_quantize.py", "max_vals / 448.0", "max_vals / 112.0"),
    )
    assert wrong_under_every_contract(probe(f"megatron@{checkout}", ENTRIES, cases=8)) == set(ENTRIES)
