from fixes import Edit, scratch_copy
from runs import check, passed, probe, wrong_under_every_contract

WARPERS = ["temperature", "top_k", "top_p", "min_p", "chain"]
ROUTERS = [f"router.{model}" for model in ("mixtral", "qwen3_moe", "gpt_oss", "deepseek_v2", "deepseek_v3")]


def test_every_warper_and_router_keeps_its_contract(tmp_path):
    report = check(tmp_path, "transformers", WARPERS + ROUTERS, cases=150, flags=["--max-elements=20000"])
    assert not report["findings"]
    assert list(passed(report)) == WARPERS + ROUTERS
    assert min(passed(report).values()) > 120


def test_bugs_planted_in_a_checkout_are_caught_in_their_entry_points_alone(tmp_path):
    checkout = scratch_copy(
        tmp_path / "checkout/src",
        "transformers",
        "transformers",
        Edit("generation/logits_process.py", "probs <= (1 - self.top_p)", "probs <= self.top_p"),
        Edit("models/deepseek_v3/modeling_deepseek_v3.py", "scores + self.e_score", "scores - self.e_score"),
    ).parent
    sections = probe(f"transformers@{checkout}", ["top_k", "top_p", *ROUTERS[-2:]], cases=50)
    assert wrong_under_every_contract(sections) == {"top_p", "router.deepseek_v3"}
    assert 'top_k_ties="keep_all"' in sections["top_k"]
