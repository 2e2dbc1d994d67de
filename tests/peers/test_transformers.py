from fixes import Edit, scratch_copy
from runs import check, failing_entries, passed


def test_every_warper_keeps_its_contract(tmp_path):
    report = check(tmp_path, "transformers", cases=300)
    assert passed(report) == dict.fromkeys(["temperature", "top_k", "top_p", "min_p", "chain"], 300)


def test_a_checkout_whose_top_p_cuts_from_the_wrong_end_is_caught(tmp_path):
    bug = Edit(
        "generation/logits_process.py",
        "cumulative_probs <= (1 - self.top_p)",
        "cumulative_probs <= self.top_p",
    )
    checkout = scratch_copy(tmp_path / "checkout/src", "transformers", "transformers", bug).parent
    report = check(tmp_path, f"transformers@{checkout}", ["top_k", "top_p"], cases=50)
    assert failing_entries(report) == {"top_p"}
    assert report["target_info"]["path"] == str(checkout.resolve() / "src/transformers")
