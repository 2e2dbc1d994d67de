"""Shards, the history of findings, and runs that end badly."""

import json
import signal
import sys
import time

import pytest

BRIEF = "--time=10ms"


def wait_until(ready, process):
    while not ready():
        assert process.poll() is None, process.communicate()[0]
        time.sleep(0.01)


def fuzz_until(team, findings, *flags, out="warpsift-out", ending=signal.SIGTERM):
    """Fuzzes until the report that it keeps up to date has so many findings."""
    file = team.folder / out / "report.json"
    file.unlink(missing_ok=True)
    process = team.start("fuzz", "--time=2m", "--seed=1", "--out", out, *flags)
    wait_until(lambda: file.exists() and len(json.loads(file.read_text())["findings"]) >= findings, process)
    process.send_signal(ending)
    return team.finish(process, out)


def test_a_teams_week(team):
    assert team.run("check").exit_code == 0

    pull_request = team.run("check", "--target", team.plugin("splits-ties"), "--baseline=kernel.so")
    assert (pull_request.exit_code, pull_request.statuses()) == (1, [("survivors", "broken")])

    team.bugs = "changes-input%5,refuses%6"
    shards = [fuzz_until(team, 2, f"--shard={i}/2", f"--corpus=own-{i}", out=f"night/{i}") for i in (1, 2)]
    morning = team.run("merge", "night")
    assert (morning.exit_code, morning.statuses()) == (1, [("input-changed", "new"), ("refused", "new")])
    assert morning.report["cases"] == sum(shard.report["cases"] for shard in shards)
    assert [shard["seed"] for shard in morning.report["shards"]] == [1, 2]
    known = morning.finding("refused")
    assert known["count"] == sum(shard.finding("refused")["count"] for shard in shards)
    assert team.shell(known["replay"]) == 1

    team.accept(known)
    assert [finding["rule"] for finding in team.run("check").blocking()] == ["input-changed"]

    team.bugs = "refuses%6"
    assert team.run("check").exit_code == 0
    night = team.run("fuzz", BRIEF)
    assert night.statuses() == [("input-changed", "fixed"), ("refused", "known")]
    assert not night.blocking()

    team.bugs = ""
    proof = team.run("check", "--baseline", team.plugin("refuses%6"), "--expect-fix")
    assert proof.exit_code == 0
    assert [(f["id"], f["accepted"], f["flagged"]) for f in proof.former] == [(known["id"], "tracked", True)]


def test_a_finding_is_new_known_not_retested_fixed_and_back_again(team):
    def night(bugs, *flags):
        team.bugs = bugs
        return [status for _, status in team.run("fuzz", BRIEF, *flags).statuses()]

    team.bugs = "refuses"
    first = fuzz_until(team, 1, ending=signal.SIGINT)
    assert (first.statuses(), first.report["interrupted"]) == ([("refused", "new")], True)
    assert not first.report["errors"]
    assert night("refuses") == ["known"]
    assert night("lacks-memory") == ["not_retested"]
    assert night("", "--contract=repeatable=false") == ["not_retested"]

    (record,) = (team.folder / "cases/findings").glob("*.record")
    on_the_cpu = record.read_text()
    record.write_text(json.dumps({**json.loads(on_the_cpu), "devices": ["cuda"]}))
    assert night("") == ["not_retested"]
    elsewhere = team.run("fuzz", "--max-cases=5")
    assert elsewhere.exit_code == 3
    assert "was not retested: it failed on cuda, and this run is on cpu" in elsewhere.output
    record.write_text(on_the_cpu)

    assert night("") == ["fixed"]
    assert night("") == []
    assert night("refuses") == ["back_again"]
    assert team.report("warpsift-out")["findings"][0]["since"] == first.findings[0]["since"]


def test_merge_names_missing_shards_and_may_be_run_again_when_they_come(team):
    def shard(index):
        team.say("fuzz", BRIEF, f"--shard={index}/3", "--out=night")

    team.bugs = "refuses"
    fuzz_until(team, 1, "--shard=2/3", out="night")
    early = team.run("merge", "night")
    assert (early.report["missing_shards"], early.statuses()) == ([1, 3], [("refused", "new")])
    shard(1)
    shard(3)
    late = team.run("merge", "night", "night/shard-1")
    assert [each["index"] for each in late.report["shards"]] == [1, 2, 3]
    assert ("missing_shards" in late.report, late.statuses()) == (False, [("refused", "new")])

    team.bugs = ""
    team.run("fuzz", BRIEF, "--shard=1/2", out="next")
    short = team.run("merge", "next", "never-began")
    assert (short.exit_code, short.statuses()) == (3, [("refused", "fixed")])
    assert "no report of shard 2 of 2" in short.output

    assert team.run("merge", "night", "next").exit_code == 2
    assert team.say("merge", "next", "--out=next").exit_code == 2
    assert team.run("merge", "cases").exit_code == 2
    assert team.run("fuzz", "--shard=0/2").exit_code == 2


def test_merge_refuses_a_shard_from_another_night(team):
    def shard(index, *flags):
        team.run("fuzz", "--max-cases=5", f"--shard={index}/2", *flags, out=f"night/{index}")

    def refusal():
        ran = team.run("merge", "night")
        assert ran.exit_code == 2
        assert "another night" in ran.output
        assert not (team.folder / "warpsift-out/summary.md").exists()
        return ran.output

    shard(1)
    shard(2)
    assert team.run("merge", "night").exit_code == 0
    assert team.run("merge", "night").exit_code == 0
    shard(1)
    assert "night/2/report.json: it was part of a whole night" in refusal()

    shard(2)
    file = team.folder / "night/2/report.json"
    file.write_text(json.dumps({**json.loads(file.read_text()), "started": "2020-01-01T00:00:00Z"}))
    assert "night/2/report.json: started:" in refusal()

    shard(1, "--night=monday")
    shard(2, "--night=tuesday")
    assert "night:" in refusal()
    shard(1, "--night=tuesday")
    assert team.run("merge", "night").exit_code == 0


def test_merge_joins_the_shards_own_corpora(team):
    team.configure('target = "kernel.so"\ndevice = "cpu"\njobs = 1')
    names = set()
    for index, team.bugs in ((1, "refuses"), (2, "changes-input")):
        fuzz_until(team, 1, f"--shard={index}/2", out=f"night/{index}")
        names |= {file.name for file in (team.folder / f"night/{index}/corpus").rglob("*.json")}
    assert len(team.run("merge", "night", "--corpus=cases").findings) == 2
    assert {file.name for file in (team.folder / "cases").rglob("*.json")} == names


def test_a_killed_run_leaves_its_findings_and_they_are_new_the_next_night(team):
    team.bugs = "refuses"
    killed = fuzz_until(team, 1, ending=signal.SIGKILL)
    assert "had not ended" in killed.report["errors"][0]
    again = team.run("fuzz", BRIEF)
    assert [(f["id"], f["status"]) for f in again.findings] == [(killed.findings[0]["id"], "new")]


def test_a_timeout_of_an_earlier_night_is_retested_and_known(team):
    team.bugs = "sleeps"
    quick = ["--timeout=200ms", "--shrink-time=10ms", "--seed=1"]
    assert team.run("fuzz", "--time=2m", "--fail-fast", *quick).statuses() == [("no-return", "new")]
    night = team.run("fuzz", BRIEF, *quick)
    assert (night.exit_code, night.statuses()) == (1, [("no-return", "known")])
    assert (
        "once its hang was confirmed, its calls had a shorter timeout" in night.report["entries"][0]["notes"]
    )


def test_a_run_that_is_killed_while_it_shrinks_leaves_the_confirmed_case(team):
    # A hang is slow to shrink, and the next night sees it as a quick error.
    team.bugs = "sleeps"
    process = team.start("fuzz", "--time=2m", "--timeout=200ms")
    wait_until(lambda: any(team.folder.glob("cases/findings/unshrunk-*.json")), process)
    process.kill()
    team.finish(process)
    team.bugs = "refuses"
    assert team.run("fuzz", BRIEF).finding("refused")["minimised"]
    assert not any(team.folder.glob("cases/findings/unshrunk-*.json"))


def test_two_runs_share_one_corpus(team):
    bugs = ("refuses%5", "changes-input%6")
    runs = [
        team.start("fuzz", "--time=2m", "--fail-fast", f"--target={team.plugin(b)}", f"--out={b}")
        for b in bugs
    ]
    found = {f["id"] for run, out in zip(runs, bugs, strict=True) for f in team.finish(run, out).findings}
    team.bugs = ",".join(bugs)
    assert {file.stem for file in team.folder.glob("cases/findings/*.record")} == found
    assert {finding["id"] for finding in team.run("fuzz", BRIEF).findings} == found
    assert len(found) == 2


def test_a_case_that_cannot_be_written_is_printed(team):
    (team.folder / "warpsift-out").mkdir()
    (team.folder / "warpsift-out/cases").touch()
    team.bugs = "refuses"
    ran = team.say("check", "--cases=40")
    assert ran.exit_code == 1
    assert "cannot write" in ran.output
    assert '"recipe"' in ran.output


LOSES_ITS_DEVICE = """
import os, pathlib, warpsift

lost = pathlib.Path("lost")
if lost.exists() and "{afterwards}" == "gone":
    raise warpsift.Unavailable("no device")

@warpsift.target("sampler.filter", arrays="numpy")
def mask(logits):
    if lost.exists():
        raise MemoryError
    lost.touch()
    os.abort()
"""


@pytest.mark.parametrize("afterwards", ["gone", "full"])
def test_a_crash_after_which_the_device_is_unusable_is_not_blamed_on_the_kernel(team, afterwards):
    (team.folder / "mine.py").write_text(LOSES_ITS_DEVICE.format(afterwards=afterwards))
    ran = team.run("check", "--target=mine.py", "--python", sys.executable, "--cases=3")
    assert (ran.exit_code, ran.findings) == (3, [])
    assert (team.folder / "lost").exists()
