"""vLLM's Triton kernels behind the ops that schemas define."""

import json

from fixes import Edit, scratch_copy
from runs import FINDINGS, broken_rules, check, failing_entries, passed, replay, side_by_side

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

ROW = {"rows": 1, "requests": 1, "vocab": 2, "history": 1, "most_allowed": 1, "most_biased": 1}
LOGITS = {"logits": [1, 2], "request_ids": [0]}
HISTORY = {"prompt_ids": [0], "prompt_lengths": [1], "output_ids": [1], "output_lengths": [1]}
CACHE = {
    "tokens": 1,
    "requests": 1,
    "moves": 1,
    "blocks": 2,
    "block_size": 1,
    "width": 1,
    "heads": 1,
    "head_size": 2,
}
TABLE = {"tokens": 1, "requests": 1, "width": 2, "block_size": 16, "blocks": 2}
DECODE = {"query_starts": [0, 1], "seq_lens": [1], "block_table": [0, 1]}
# One case for each of them, as an op, its sizes and its arguments. A generated case costs a compilation more.
PLAIN_CASES = [
    ("sampler.process", ROW, {**LOGITS, "allowed_ids": [0], "allowed_counts": [1]}),
    ("sampler.process", ROW, {**LOGITS, "bias_ids": [0], "bias_counts": [1], "biases": [1]}),
    ("sampler.process", ROW, {**LOGITS, **HISTORY, "repetition": [2], "frequency": [1], "presence": [1]}),
    ("sampler.process", ROW, {**LOGITS, "bit_masks": [1], "masked": [1]}),
    (
        "sampler.logprobs",
        {"rows": 1, "vocab": 2, "top_n": 1},
        {"logits": [1, 2], "tokens": [0], "log_probs": [], "top_ids": [], "top_log_probs": []},
    ),
    (
        "kv.slots",
        {**TABLE, "table_rows": 1, "drafts": 1},
        {**DECODE, "request_ids": [0], "slots": [], "positions": []},
    ),
    ("kv.copy", CACHE, {"cache": [1, 2, 3, 4], "zeroed_blocks": [0]}),
    ("kv.copy", CACHE, {"cache": [1, 2, 3, 4], "source_blocks": [0], "destination_blocks": [1]}),
    (
        "kv.attend",
        {**TABLE, "kv_heads": 1, "group": 1, "head_size": 32},
        {**DECODE, "query": [1] * 32, "key_cache": [1] * 1024, "value_cache": [2] * 1024, "scale": [0.125]},
    ),
    ("layer.rms_norm", {"tokens": 1, "hidden": 2}, {"x": [1, 2], "weight": [1, 1], "eps": [1e-5]}),
    (
        "layer.rope",
        {"tokens": 1, "kv_heads": 1, "group": 1, "rotary_size": 2, "head_size": 2, "max_positions": 1},
        {"positions": [0], "cos_sin": [0, 1], "interleaved": [0], "query": [1, 2], "key": [3, 4]},
    ),
    ("layer.quantize", {"tokens": 1, "groups": 1, "group_size": 2}, {"x": [1, 2], "power_of_two": [0]}),
]


def write_plain_cases(folder):
    for number, (op, sizes, arguments) in enumerate(PLAIN_CASES):
        fills = {name: {"values": values} if values else {} for name, values in arguments.items()}
        file = folder / f"plain-{number}.json"
        file.write_text(json.dumps({"format": 1, "op": op, "recipe": {"sizes": sizes, "arguments": fills}}))
        yield file


def test_the_entry_points_without_a_defect_are_clean(tmp_path):
    report = check(tmp_path, TARGET, cases=3, flags=SMALL)
    assert report["findings"] == []
    assert passed(report) == dict.fromkeys(PLANTED, 3)


def test_a_bug_planted_behind_each_of_them_is_caught(tmp_path):
    broken = scratch_copy(tmp_path / "broken", "vllm", "vllm", *PLANTED.values())
    assert failing_entries(replay(tmp_path, f"{TARGET}@{broken}", *write_plain_cases(tmp_path))) == set(
        PLANTED
    )


def test_the_saved_cases_show_their_defects(tmp_path):
    cases = {
        "logits.allow_list_and_bias": FINDINGS / "vllm/bias-races-with-the-allow-list.json",
        "logits.ranks": FINDINGS / "vllm/rank-of-a-masked-token-counts-padding.json",
    }
    assert failing_entries(replay(tmp_path, f"vllm:{','.join(cases)}", *cases.values())) == set(cases)


def test_the_race_in_the_older_allow_list_is_found_and_its_fix_passes(tmp_path):
    racy, fixed = (f"vllm:logits.allow_list@{side_by_side(f'vllm-{name}')}" for name in ("0.23.0", "0.26.0"))
    report = check(tmp_path, racy, cases=20, flags=["--fail-fast", *SMALL])
    assert broken_rules(report) == {("logits.allow_list", "global-memory")}
    case = FINDINGS / "vllm/allow-list-races-with-its-mask.json"
    assert passed(replay(tmp_path, fixed, case)) == {"logits.allow_list": 1}
