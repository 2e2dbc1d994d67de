import pytest
from fixes import (
    MEGATRON_BIND_THE_COUNT,
    MEGATRON_GUARD_INHERITED_BLOCKS,
    MEGATRON_MASK_ONLY_ABOVE_EP_1,
    Edit,
    scratch_copy,
)
from runs import FINDINGS, broken_rules, check, failing_entries, passed, replay, replay_recipes, side_by_side

OLDER = f"@{side_by_side('megatron-core-0.19.2')}"
BATCH = {"tokens": 3, "real_tokens": 2, "hidden": 2, "top_k": 2, "local_experts": 2, "dtype": "bfloat16"}
RECIPES = {
    "sampler.filter": {"vocab": 3, "rows": [{"values": [2, 1, 0], "top_k": 2}]},
    "dispatcher.permute": {**BATCH, "index_dtype": "int64"},
    "dispatcher.combine": BATCH,
    "kv.write": KVW,
}
SOUND = ["sampling.filter_logits", "moe.mask_padding", "moe.permute", "moe.unpermute", "kv.append"]
EP_1_CASE = FINDINGS / "megatron/padding-is-routed-at-ep-1.json"


def patched(folder, *edits):
    return f"@{scratch_copy(folder / 'checkout', 'megatron-core', 'megatron/core', *edits)}"


@pytest.mark.parametrize(("release", "where"), [("0.21.0", ""), ("0.19.2", OLDER)], ids=["0.21.0", "0.19.2"])
def test_the_filter_the_moe_kernels_and_the_writer_are_clean(tmp_path, release, where):
    report = check(tmp_path, f"megatron{where}", SOUND, cases=40, flags=["--jobs=1"])
    assert report["target_info"]["version"].startswith(release)
    assert passed(report) == dict.fromkeys(SOUND, 40)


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
        "kv.context.lru",
        "kv.context.ref_zero",
    }


def test_a_copy_with_both_fixes_passes_the_saved_cases_and_generated_ones(tmp_path):
    fixed = patched(tmp_path, MEGATRON_BIND_THE_COUNT, MEGATRON_GUARD_INHERITED_BLOCKS)
    entries = ["moe.dispatcher", "kv.context.lru", "kv.context.ref_zero"]
    report = check(
        tmp_path, f"megatron{fixed}", entries, cases=60, saved=FINDINGS / "megatron", flags=["--jobs=1"]
    )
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


@pytest.mark.parametrize("where", ["", OLDER], ids=["0.21.0", "0.19.2"])
def test_the_torch_backend_is_clean_but_for_the_log_probs_of_greedy_rows(tmp_path, where):
    flags = ["--contract=greedy=tie_rule", "--jobs=1"]
    assert passed(check(tmp_path, f"megatron:sampling.torch{where}", cases=300, flags=flags)) == {
        "sampling.torch": 300
    }


def test_a_bug_planted_behind_each_clean_entry_point_is_caught(tmp_path):
    permute = "inference/moe/permute.py"
    broken = patched(
        tmp_path,
        Edit("inference/sampling/torch_sampling.py", "logits < torch.topk", "logits <= torch.topk"),
        Edit(
            "transformer/moe/inference_routing_mask_kernel.py", "(global_rows >= real", "(global_rows > real"
        ),
        Edit(permute, "# Record source token index for unpermute", "tok = pair"),
        Edit(permute, "if source_idx >= 0:", "if source_idx > 0:"),
        Edit(
            "inference/contexts/fused_kv_append_kernel.py", "memory_buffer[1, layer", "memory_buffer[0, layer"
        ),
    )
    assert failing_entries(replay_recipes(tmp_path, f"megatron{broken}", SOUND, RECIPES)) == set(SOUND)
    assert not replay_recipes(tmp_path, "megatron", SOUND, RECIPES)["findings"]
