from fixes import Edit, scratch_copy
from runs import FINDINGS, broken_rules, check, passed, probe, replay, wrong_under_every_contract

SOUND = [
    "processor.repetition",
    "processor.bias_dict",
    "processor.prefix_constraint",
    "layer.rms_norm",
    "layer.rope",
]


def test_the_processors_and_layers_are_clean(tmp_path):
    report = check(tmp_path, "transformers", SOUND, cases=30, flags=["--max-elements=500"])
    assert report["findings"] == []
    assert passed(report) == dict.fromkeys(SOUND, 30)


def test_only_a_bias_in_a_list_refuses_token_zero(tmp_path):
    case = FINDINGS / "transformers/bias-list-refuses-token-zero.json"
    assert broken_rules(replay(tmp_path, "transformers:processor.bias", case)) == {
        ("processor.bias_list", "refused")
    }


def test_a_bug_planted_behind_each_entry_point_is_caught(tmp_path):
    processors, llama = "generation/logits_process.py", "models/llama/modeling_llama.py"
    checkout = scratch_copy(
        tmp_path / "checkout/src",
        "transformers",
        "transformers",
        Edit(processors, "self.penalty)\n        scores_processed", "1)\n        scores_processed"),
        Edit(processors, "scores_processed = scores + bias", "scores_processed = scores - bias"),
        Edit(processors, "beam_id, prefix_allowed_tokens] = 0", "beam_id, prefix_allowed_tokens] = 1"),
        Edit(llama, "hidden_states.pow(2).mean(", "hidden_states.pow(2).sum("),
        Edit(llama, "torch.cat((-x2, x1)", "torch.cat((x2, x1)"),
    ).parent
    assert wrong_under_every_contract(probe(f"transformers@{checkout}", SOUND, cases=20)) == set(SOUND)
