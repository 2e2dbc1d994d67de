"""SGLang's MoE entry points on the emulator."""

from fixes import Edit, scratch_copy
from runs import check, passed, probe, wrong_under_every_contract

ENTRIES = {
    *(f"moe.gate.{name}" for name in ("softmax", "sigmoid", "sigmoid_unscaled")),
    "moe.align.small_numel",
    *(f"moe.permute.{name}" for name in ("ep_scatter", "ep_scatter_scaled", "masked", "cutlass")),
    *(f"moe.combine.{name}" for name in ("ep_gather", "deep_gemm", "cutlass", "humming")),
}
TARGET = f"sglang:{','.join(sorted(ENTRIES))}"
GATE = "kernels/ops/moe/moe_fused_gate.py"
EP_KERNELS = "kernels/ops/moe/ep_moe_kernels.py"
# The file has a second scatter and gather for other hardware, which these comments tell apart.
END_OF_SCATTER = "cur_expert, -1),\n        )\n\n\n# SAIL-only variant: the"
END_OF_GATHER = "),\n        )\n\n\n# SAIL-only variant: folds"


def test_the_entry_points_are_clean(tmp_path):
    report = check(tmp_path, TARGET, cases=6, flags=["--max-elements=300"])
    assert report["findings"] == []
    assert passed(report) == dict.fromkeys(ENTRIES, 6)


def test_a_kernel_that_ships_as_machine_code_is_left_out_with_a_note(tmp_path):
    report = check(tmp_path, "sglang", ["moe.align.small_numel"], cases=1)
    assert any("needs a GPU" in note and "moe.align.block_size" in note for note in report["notes"])


def test_a_bug_planted_behind_each_entry_point_is_caught(tmp_path):
    broken = scratch_copy(
        tmp_path / "broken",
        "sglang",
        "sglang",
        Edit(GATE, "selected_vals = selected_vals / norm", "selected_vals = selected_vals * norm"),
        Edit("kernels/ops/moe/moe_align_small_numel.py", "(bucket[None, :] - 1)", "bucket[None, :]"),
        Edit(EP_KERNELS, END_OF_SCATTER, END_OF_SCATTER.replace("cur_expert", "0")),
        Edit(EP_KERNELS, "dst = expert_safe * m_max + offset", "dst = expert_safe * m_max"),
        Edit(EP_KERNELS, "(in_data * a1_scale).to(OutDtype)", "(in_data + a1_scale).to(OutDtype)"),
        Edit(EP_KERNELS, END_OF_GATHER, END_OF_GATHER.replace("),", ") * 0,")),
        Edit(EP_KERNELS, "        float(routed_scaling_factor),", "        -float(routed_scaling_factor),"),
        Edit(EP_KERNELS, "dst_idx_int32 = tl.load(token_src2dst_ptr + idx)", "dst_idx_int32 = idx"),
        Edit(EP_KERNELS, "sum_vec += in_data * weigh_scale", "sum_vec = in_data * weigh_scale"),
    )
    assert wrong_under_every_contract(probe(f"{TARGET}@{broken}", cases=12)) == ENTRIES
