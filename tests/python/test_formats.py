"""JUnit, Markdown and the terminal."""

import json
import os
import pty
import subprocess
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from team import HOSTILE, WARPSIFT


def junit(team):
    return ElementTree.parse(team.folder / "warpsift-out/junit.xml").find("testsuite")


def test_junit_is_red_exactly_when_the_exit_code_is(team):
    def counts(*flags):
        exit_code = team.run("check", *flags).exit_code
        return exit_code, *(int(junit(team).get(key)) for key in ("tests", "failures", "errors", "skipped"))

    assert counts() == (0, 1, 0, 0, 0)
    team.bugs = "refuses%5"
    assert counts() == (1, 1, 1, 0, 0)
    assert counts("--baseline=kernel.so") == (0, 2, 0, 0, 1)
    team.bugs = "lacks-memory"
    assert counts("--contract=limits.vocab.min=5") == (3, 2, 0, 1, 1)


def test_a_targets_text_stays_text_in_xml_and_markdown(team):
    team.hostile_report()
    assert HOSTILE in junit(team).find("testcase/failure").get("message")

    summary = (team.folder / "warpsift-out/summary.md").read_text()
    blocks = MarkdownIt("commonmark").enable("table").parse(summary)
    tokens = [*blocks, *(child for block in blocks for child in block.children or [])]
    holders = {token.type for token in tokens if "alert" in token.content and token.type != "inline"}
    assert holders == {"fence", "code_inline"}


def test_a_summary_of_many_long_findings_fits_in_one_comment(team):
    report = team.hostile_report()
    report["findings"] = [
        {**report["findings"][0], "id": f"{n:012x}", "actual": "é" * 9000} for n in range(99)
    ]
    (team.folder / "warpsift-out/report.json").write_text(json.dumps(report))
    assert team.say("report", "warpsift-out").exit_code == 0
    summary = (team.folder / "warpsift-out/summary.md").read_text()
    assert len(summary) < 65536
    assert "cut short" in summary


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_no_color_is_set(team, no_color, coloured):
    ours, theirs = pty.openpty()
    environment = {**os.environ, "NO_COLOR": no_color}
    subprocess.run([WARPSIFT, "check", "--cases=1"], cwd=team.folder, stdout=theirs, env=environment)
    assert (b"\x1b[" in os.read(ours, 1 << 16)) == coloured
    assert "\x1b" not in team.say("check", "--cases=1").output


def test_every_commands_help_has_examples(team):
    commands = [
        line.split()[0]
        for line in team.say("--help").output.split("Subcommands:\n")[1].split("\n\n")[0].splitlines()
        if line[2] != " "
    ]
    assert len(commands) == 12
    for command in commands:
        assert f"warpsift {command}" in team.say(command, "--help").output.split("Examples:")[1]
