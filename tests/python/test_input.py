"""Files that were edited by hand, or came from other tools."""

import json
import resource
import subprocess
import sys

import pytest
from team import WARPSIFT

AWKWARD = {
    "format": 1,
    "op": "sampler.sample",
    "recipe": {
        "vocab": 7,
        "seed": str(2**63 - 1),
        "rows": [{"values": ["nan", "inf", "-inf", "-0", 1e-45, 3.4028235e38, 0.1]}],
    },
}
RECORDER = """
import pathlib
import warpsift

@warpsift.target("sampler.sample", arrays="numpy", non_finite="tolerated")
def record(logits, seed):
    pathlib.Path("seen").write_text(f"{logits.view('u4')[0].tolist()} {seed[0]}")
    return [0]
"""
BITS = [0x7FC00000, 0x7F800000, 0xFF800000, 0x80000000, 1, 0x7F7FFFFF, 0x3DCCCCCD]


def through_jq(text):
    return subprocess.check_output(["jq", "--sort-keys", "."], input=text, text=True)


def from_windows(text):
    return "\ufeff" + json.dumps(json.loads(text), indent=4, sort_keys=True).replace("\n", "\r\n")


@pytest.mark.parametrize("saved", [str, through_jq, from_windows])
def test_awkward_numbers_reach_the_target_bit_for_bit(team, saved):
    (team.folder / "recorder.py").write_text(RECORDER)
    (team.folder / "mon cas é.json").write_bytes(saved(json.dumps(AWKWARD)).encode())
    ran = team.say("replay", "mon cas é.json", "--target=recorder.py", f"--python={sys.executable}")
    assert ran.exit_code == 0, ran.output
    assert (team.folder / "seen").read_text() == f"{BITS} {2**63 - 1}"


@pytest.mark.parametrize("saved", [through_jq, from_windows])
def test_an_accepted_finding_and_a_report_read_the_same_however_they_are_saved(team, saved):
    team.bugs = "refuses%5"
    finding = team.run("check", f"--seed={2**64 - 1}").finding("refused")
    team.accept(finding)
    for file in [*team.folder.glob("cases/accepted/*"), team.folder / "warpsift-out/report.json"]:
        file.write_bytes(saved(file.read_text()).encode())
    assert team.run("replay", finding["id"], out="again").report["seed"] == str(2**64 - 1)
    assert team.run("check").exit_code == 0


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (lambda: "[" * 10**6, "nested more than 32 deep"),
        (lambda: "[" + "0," * 2**23 + "0]", "more than 8388608 values"),
        (lambda: "[" + "{}," * 2**20 + "0]", "more than 1048576 lists and objects"),
        (lambda: json.dumps({**AWKWARD, "recipe": {"vocab": 2**24, "height": 2**20, "rows": [{}]}}), "2^28"),
    ],
)
def test_a_file_past_a_limit_is_refused_in_little_memory(team, text, complaint):
    def cap():
        # ASan reserves terabytes of address space, so a sanitized build cannot run under the limit.
        if b"libasan" not in WARPSIFT.read_bytes():
            resource.setrlimit(resource.RLIMIT_AS, (2**28, 2**28))

    (team.folder / "huge.json").write_text(text())
    command = [WARPSIFT, "replay", "huge.json"]
    ran = subprocess.run(command, cwd=team.folder, preexec_fn=cap, capture_output=True, text=True)
    assert (ran.returncode, "huge.json" in ran.stderr, complaint in ran.stderr) == (2, True, True)


def test_a_replay_writes_only_under_out(team):
    team.bugs = "refuses"
    finding = team.run("check").finding("refused")
    before = set(team.folder.rglob("*"))
    assert team.run("replay", f"warpsift-out/{finding['case']}", out="here").exit_code == 1
    assert {file.relative_to(team.folder).parts[0] for file in set(team.folder.rglob("*")) - before} == {
        "here"
    }
