import pytest
from fixes import (
    MEGATRON_BIND_THE_COUNT,
    MEGATRON_GUARD_INHERITED_BLOCKS,
    MEGATRON_MASK_ONLY_ABOVE_EP_1,
    Edit,
    scratch_copy,
)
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

OLDER = f"@{side_by_side('megatron-core-0.19.2')}"
SOUND_IN_BOTH = [
    "sampling.filter_logits",
    "sampling.torch",
    "route.softmax",
    "route.pre_softmax",
    "route.sigmoid",
    "align.cuda_graphable",
    "moe.mask_padding",
    "moe.permute",
    "moe.unpermute",
    "kv.append",
]
SOUND = [*SOUND_IN_BOTH, "route.sigmoid_triton", "align.parallel"]
EP_1_CASE = FINDINGS / "megatron/padding-is-routed-at-ep-1.json"


def patched(folder, *edits):
    return f"@{scratch_copy(folder / 'checkout', 'megatron-core', 'megatron/core', *edits)}"


@pytest.mark.parametrize(
    ("release", "where", "entries"),
    [("0.21.0", "", SOUND), ("0.19.2", OLDER, SOUND_IN_BOTH)],
    ids=["0.21.0", "0.19.2"],
)
def test_the_kernels_are_clean_but_for_the_log_probs_of_greedy_rows(tmp_path, release, where, entries):
    flags = ["--contract=greedy=tie_rule", "--max-elements=2000"]
    report = check(tmp_path, f"megatron{where}", entries, cases=20, flags=flags)
    assert report["target_info"]["version"].startswith(release)
    assert not report["findings"]
    assert set(passed(report)) == set(entries)
    assert min(passed(report).values()) > 10


def test_both_headline_bugs_are_found_with_no_saved_case(tmp_path):
    report = check(tmp_path, "megatron", ["moe.dispatcher", "kv.context.lru"], cases=40)
    assert broken_rules(report) == {
        ("moe.dispatcher", "padding-leak"),
        ("kv.context.lru", "inherited_block_rewritten"),
    }


def test_the_older_release_fails_the_saved_cases(tmp_path):
    report = replay(tmp_path, f"megatron{OLDER}", FINDINGS / "megatron")
    assert failing_entries(report) == {
        "sampling.torch",
        "moe.dispatcher",
        "kv.append",
        "kv.context.lru",
        "kv.context.ref_zero",
        "layer.rms_norm",
    }


def test_a_copy_with_both_fixes_passes_the_saved_cases_and_generated_ones(tmp_path):
    fixed = patched(tmp_path, MEGATRON_BIND_THE_COUNT, MEGATRON_GUARD_INHERITED_BLOCKS)
    entries = ["moe.dispatcher", "kv.context.lru", "kv.context.ref_zero"]
    report = check(tmp_path, f"megatron{fixed}", entries, cases=60, saved=FINDINGS / "megatron")
    assert not report["findings"]
    assert min(passed(report).values()) > 60


@pytest.mark.parametrize(
    "edits",
    [(), (MEGATRON_BIND_THE_COUNT, MEGATRON_MASK_ONLY_ABOVE_EP_1)],
    ids=["the dispatcher masks", "the context binds the count"],
)
def test_half_of_the_ep_1_fix_does_not_pass(tmp_path, edits):
    report = replay(tmp_path, f"megatron:moe.dispatcher{patched(tmp_path, *edits)}", EP_1_CASE)
    assert broken_rules(report) == {("moe.dispatcher", "padding-leak")}


def test_a_bug_planted_behind_each_clean_entry_point_is_caught(tmp_path):
    permute, tables = "inference/moe/permute.py", "inference/moe/vllm_fused_moe.py"
    broken = patched(
        tmp_path,
        Edit("inference/sampling/torch_sampling.py", "logits < torch.topk", "logits > torch.topk"),
        Edit(
            "transformer/moe/inference_routing_mask_kernel.py", "(global_rows >= real", "(global_rows > real"
        ),
        Edit(permute, "# Record source token index for unpermute", "tok = tok * 0"),
        Edit(permute, "if source_idx >= 0:", "if source_idx > 0:"),
        Edit(
            "inference/contexts/fused_kv_append_kernel.py", "memory_buffer[1, layer", "memory_buffer[0, layer"
        ),
        Edit(
            "transformer/moe/moe_utils.py", "probs = probs * scaling_factor", "probs = probs / scaling_factor"
        ),
        Edit("inference/moe/sigmoid_topk.py", "scores + bias[None, :]", "scores - bias[None, :]"),
        Edit(tables, "SENTINEL=sentinel", "SENTINEL=0"),
        Edit(tables, "tail < inclusive[:, None]", "tail + 1 < inclusive[:, None]"),
    )
    assert wrong_under_every_contract(probe(f"megatron{broken}", SOUND, cases=30)) == set(SOUND)
