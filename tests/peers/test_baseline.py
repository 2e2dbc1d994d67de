from fixes import MEGATRON_BIND_THE_COUNT, scratch_copy
from runs import check


def test_a_checkout_with_a_fix_proves_it_against_its_base(tmp_path, monkeypatch):
    scratch_copy(tmp_path / "base", "megatron-core", "megatron/core")
    scratch_copy(tmp_path / "change", "megatron-core", "megatron/core", MEGATRON_BIND_THE_COUNT)
    monkeypatch.chdir(tmp_path / "change")
    flags = ["--baseline=megatron@../base", "--expect-fix"]
    report = check(tmp_path, "megatron@.", ["moe.dispatcher"], cases=20, flags=flags)
    assert not report["findings"]
    assert {(f["rule"], f["status"]) for f in report["former_findings"]} == {("padding-leak", "fixed")}
    assert report["target_info"]["path"].startswith(str(tmp_path / "change"))
    assert report["baseline"]["target_info"]["path"].startswith(str(tmp_path / "base"))
