"""What a user does with a finding: replay it, debug it, and bisect with it."""

import re
import subprocess

import pytest
from team import WARPSIFT


def found(team, bugs, *flags):
    team.bugs = bugs
    (finding,) = team.run("check", "--fail-fast", *flags).findings
    return finding


def test_replay_takes_the_start_of_an_id_and_shows_expected_against_actual(team):
    finding = found(team, "splits-ties")
    ran = team.say("replay", finding["id"][:6])
    assert ran.exit_code == 1
    assert re.search(r"expected +keep +(\| +)?keep\n +actual +kept +(\| +)?\[dropped\]", ran.output), (
        ran.output
    )
    assert team.report("warpsift-out")["command"] == "check"

    unknown = team.say("replay", "0123456789ab")
    assert (unknown.exit_code, "has no finding" in unknown.output) == (2, True)


def test_in_process_replay_runs_the_target_in_the_process_that_was_started(team):
    finding = found(team, "aborts")
    assert team.say("replay", finding["id"], "--in-process").exit_code == -6

    team.bugs = "refuses"
    failed = team.say("replay", finding["id"], "--in-process")
    assert (failed.exit_code, "FAILED error/refused" in failed.output) == (1, True)
    team.bugs = ""
    assert team.say("replay", finding["id"], "--in-process").exit_code == 0


@pytest.mark.parametrize(
    ("bugs", "exit_code"), [("refuses", 1), ("", 0), ("changes-input", 125), ("lacks-memory", 125)]
)
def test_bisect_tells_the_same_finding_from_anything_else(team, bugs, exit_code):
    finding = found(team, "refuses")
    team.bugs = bugs
    assert team.say("replay", finding["id"], "--bisect").exit_code == exit_code


def test_git_bisect_finds_the_commit_past_one_that_does_not_load_and_one_with_another_bug(team):
    def git(*words):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", *words]
        return subprocess.check_output(command, cwd=team.folder, text=True)

    finding = found(team, "refuses")
    git("init")
    for number, name in enumerate(["kernel", "absent", "changes-input", "kernel", "refuses", "refuses"]):
        (team.folder / "version").write_text(f"{name}.so")
        team.plugin(name.replace("absent", "kernel"))
        git("add", "version")
        git("commit", "--allow-empty", "--message", f"Change {number}")
    git("bisect", "start", "HEAD", "HEAD~5")
    script = f'"$0" replay {finding["id"]} --bisect --target "$(cat version)"'
    git("bisect", "run", "sh", "-c", script, WARPSIFT)
    assert git("log", "-1", "--format=%s", "refs/bisect/bad") == "Change 4\n"
