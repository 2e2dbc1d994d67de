"""A target's reasons for what it leaves untested, from its declaration to every format of the report."""

import json
from xml.etree import ElementTree

import probe_targets
import pytest
from team import up_to

import warpsift

TARGET = f"--target={probe_targets.__file__}:explains_all"
SMALL = "--max-elements=100"


def texts(team, ran):
    out = team.folder / "warpsift-out"
    page = (out / "report.html").read_text().split("<body>")[1]
    assert "<the>" not in page
    return [
        ran.output,
        (out / "summary.md").read_text(),
        "".join(ElementTree.parse(out / "junit.xml").getroot().itertext()),
        page.replace("&lt;", "<").replace("&gt;", ">"),
    ]


def test_every_format_prints_each_reason_beside_its_item_and_the_item_once(team):
    ran = team.run("check", TARGET, "--cases=5", SMALL)
    (entry,) = ran.report["entries"]
    assert {one["key"]: one["reason"] for one in entry["left_out"]} == probe_targets.REASONS
    assert {one["untested"] for one in entry["left_out"]} <= set(entry["untested"])
    for text in texts(team, ran):
        assert "the layout far, because it copies <the> `whole` tensor" in text
        assert "other values of axis, because the op has rows only" in text
        assert "CUDA graph capture and replay, because NumPy runs on the host" in text
        assert text.count("CUDA graph capture and replay") == 1


def test_a_reason_for_something_that_is_tested_after_all_is_not_printed(team):
    ran = team.run("check", TARGET, "--cases=5", SMALL, "--contract=layouts=row_stride,far")
    assert "far" not in [one["key"] for one in ran.report["entries"][0]["left_out"]]
    assert "the layout offset" in ran.report["entries"][0]["untested"]


def test_the_untested_list_has_every_dimension(team):
    ran = team.run("check", f"--target={probe_targets.__file__}", "--entry=mask", "--cases=5", SMALL)
    (entry,) = ran.report["entries"]
    assert "left_out" not in entry
    assert len(set(entry["untested"])) == len(entry["untested"])
    assert set(entry["untested"]) >= {
        *("float16", "int64 indices", "the layout far", "an empty batch"),
        *("repeatability", "batch invariance", "CUDA graph capture and replay"),
        "the inputs that non_finite=masks keeps away",
    }


def test_merge_and_report_keep_the_reasons(team):
    for index in (1, 2):
        team.say("fuzz", TARGET, *up_to(5), SMALL, f"--shard={index}/2", "--out=night")
    merged = team.run("merge", "night").report
    assert len(merged["entries"][0]["left_out"]) == len(probe_targets.REASONS)
    assert "because NumPy lacks it" in team.say("report", "warpsift-out").output

    del merged["entries"][0]["left_out"]
    (team.folder / "warpsift-out/report.json").write_text(json.dumps(merged))
    assert team.say("report", "warpsift-out").exit_code == 0
    assert "bfloat16" in (team.folder / "warpsift-out/summary.md").read_text()


@pytest.mark.parametrize("left_out", [["far"], {"far": ""}, {"far": None}, "far"])
def test_a_key_without_a_reason_is_refused(left_out):
    with pytest.raises(Exception, match="left_out must give a reason for each key"):
        warpsift.Entry("sampler.filter", probe_targets.keep_ties, left_out=left_out)
