"""JUnit, Markdown and the terminal."""

import json
import os
import pty
import subprocess
import sys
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


def formats(team):
    return [
        (team.folder / "warpsift-out" / name).read_text()
        for name in ("summary.md", "junit.xml", "report.html")
    ]


def test_every_format_opens_with_what_was_tested(team):
    team.bugs = "declines%5"
    ran = team.run("check", "--cases=12", "--max-elements=8")
    tested = ran.report["tested"]
    assert 0 < tested["judged"] < tested["attempted"] == 12
    assert tested["unreached"]
    summary, xml, page = formats(team)
    openings = [ran.output.split("entry point")[0], summary.split("<details>")[0], xml.split("<testcase")[0]]
    for opening in [*openings, page.split("<body>")[1].split("<section")[0]]:
        assert "PTX emulator, sm_" in opening
        assert f"{tested['judged']} of 12 cases" in opening
        assert "undecided" in opening
        assert all(situation in opening for situation in tested["unreached"][:3])


@pytest.mark.parametrize(
    "mistake", ["--target=absent.so", "--no-such-flag", "--jobs=0", "--config=absent.toml"]
)
@pytest.mark.parametrize("command", [["check", "--cases=5"], ["fuzz", "--max-cases=5"]])
def test_a_run_that_fails_to_start_leaves_no_green_report(team, command, mistake):
    assert team.run(*command, out="results").exit_code == 0
    assert team.say(*command, mistake, "--out=results").exit_code == 2
    assert not {file.name for file in (team.folder / "results").iterdir()} & {
        "summary.md",
        "junit.xml",
        "report.html",
        "report.json",
    }


def test_a_run_that_fails_to_start_keeps_the_findings_of_the_last(team):
    team.bugs = "refuses"
    finding = team.run("check", "--cases=20").findings[0]
    assert team.say("check", "--target=absent.so").exit_code == 2
    assert team.say("replay", finding["id"], "--target=kernel.so").exit_code == 1


TWO_ENTRIES = """
import warpsift

def mask(logits, top_k):
    raise ValueError("broken")

fast, slow = (warpsift.Entry("sampler.filter", mask, name=name, arrays="numpy") for name in ("fast", "slow"))
"""


def test_one_bug_on_two_entry_points_is_one_item(team):
    (team.folder / "mine.py").write_text(TWO_ENTRIES)
    ran = team.run("check", "--target=mine.py", "--python", sys.executable, "--cases=5")
    summary, _, page = formats(team)
    assert len(ran.findings) == 2
    assert (ran.output.count("FINDING"), summary.count("####"), page.count('class="finding')) == (1, 1, 1)
    for text in (ran.output, summary, page):
        assert all(finding["id"] in text for finding in ran.findings)


def test_a_finding_that_was_not_shrunk_says_so_and_stands_once(team):
    team.bugs = "drops-all"
    assert "not shrunk" not in team.run("check", "--cases=30").output
    ran = team.run("check", "--shrink-time=1ms", "--min-elements=2000", "--cases=30")
    assert [finding["minimised"] for finding in ran.findings] == [False]
    assert all("not shrunk" in text for text in (ran.output, *formats(team)))


def test_commands_in_the_summary_have_relative_paths_and_work(team):
    team.bugs = "refuses"
    team.run("check", "--cases=20", "--target", team.folder / "kernel.so", out=team.folder / "warpsift-out")
    (command,) = (line[8:] for line in formats(team)[0].splitlines() if line.startswith("replay: "))
    assert not any(word.startswith("/") for word in command.split())
    assert team.shell(command) == 1


LATE_TRITON = """
import warpsift

@warpsift.target("sampler.filter", arrays="numpy")
def mask(logits):
    import triton
    return logits
"""
INTERPRETER = """
class ASTTransformer: ...
class GridExecutor:
    def __call__(self): ...
_patch_lang = _patch_lang_tensor = _convert_float = None
"""


def test_the_report_says_that_triton_was_interpreted_even_if_a_call_imported_it(team, monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    (team.folder / "triton/runtime").mkdir(parents=True)
    (team.folder / "triton/__init__.py").touch()
    (team.folder / "triton/runtime/interpreter.py").write_text(INTERPRETER)
    (team.folder / "mine.py").write_text(LATE_TRITON)
    ran = team.run("check", "--target=mine.py", "--python", sys.executable, "--cases=3")
    assert ran.exit_code == 0
    assert "Triton's interpreter" in ran.output.split("entry point")[0]
