"""Helpers that run the real warpsift command in a temporary project, as a team of users would."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import jsonschema

ROOT = Path(__file__).resolve().parents[2]
WARPSIFT = Path(os.environ.setdefault("WARPSIFT", str(ROOT / "build/bin/warpsift")))
# The default interpreter of a Python target is then the one that runs the tests.
PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
HOSTILE = "</details><script>alert(1)</script><img src=x onerror=alert(2)> ]]> &amp; ``` | [a](b) \"'"
SCHEMA = jsonschema.Draft202012Validator(
    json.loads((ROOT / "reports/schemas/report.schema.json").read_text())
)


def up_to(cases):
    """Flags that end fuzz after the same work on a slow machine as on a fast one."""
    return [f"--max-cases={cases}", "--time=4m"]


@dataclass
class Ran:
    exit_code: int
    output: str
    report: dict

    @property
    def findings(self):
        return self.report["findings"]

    @property
    def former(self):
        return self.report.get("former_findings", [])

    def statuses(self):
        return sorted((finding["rule"], finding.get("status")) for finding in self.findings + self.former)

    def blocking(self):
        return [f for f in self.findings if "accepted" not in f and f.get("status") != "still_failing"]

    def finding(self, rule):
        (found,) = (finding for finding in self.findings if finding["rule"] == rule)
        return found


class Team:
    """A project folder. Its target, kernel.so, is a copy of the test plugin, and has the bugs in `bugs`."""

    def __init__(self, folder):
        self.folder = folder
        self.bugs = ""
        (folder / "cases").mkdir()
        self.configure(
            'target = "kernel.so"\ndevice = "cpu"\ncorpus = "cases"\njobs = 1\n[check]\ncases = 150\n'
        )
        self.plugin("kernel")

    def configure(self, text):
        (self.folder / "warpsift.toml").write_bytes(text.encode())

    def plugin(self, bugs):
        """Copies the test plugin under a name that always gives it these bugs, and returns that name."""
        return shutil.copy(WARPSIFT.parents[1] / "tests/lib/broken.so", self.folder / f"{bugs}.so").name

    def start(self, *words, shell=False):
        return subprocess.Popen(
            words[0] if shell else [WARPSIFT, *map(str, words)],
            shell=shell,
            cwd=self.folder,
            env={**os.environ, "BUGS": self.bugs, "PATH": PATH},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def finish(self, process, out=None):
        output = process.communicate()[0]
        return Ran(process.returncode, output, self.report(out) if out else {})

    def run(self, *words, out="warpsift-out"):
        (self.folder / out / "report.json").unlink(missing_ok=True)
        return self.finish(self.start(*words, "--out", out), out)

    def say(self, *words):
        """Runs a command that writes no report."""
        return self.finish(self.start(*words))

    def shell(self, command):
        return self.finish(self.start(command, shell=True)).exit_code

    def accept(self, finding, *flags):
        ran = self.say("accept", finding["id"], "--reason", "tracked", *flags)
        assert ran.exit_code == 0, ran.output

    def report(self, out):
        file = self.folder / out / "report.json"
        if not file.exists():
            return {}
        report = json.loads(file.read_text())
        SCHEMA.validate(report)
        for finding in report["findings"] + report.get("former_findings", []):
            assert (file.parent / finding["case"]).is_file()
        return report

    def hostile_report(self):
        """Writes a report that has HOSTILE in every text that comes from a target or a user."""
        self.bugs = "splits-ties"
        report = self.run("check", "--fail-fast").report
        finding = report["findings"][0]
        finding |= dict.fromkeys(["entry", "summary", "expected", "actual", "replay"], HOSTILE)
        finding["figures"][0]["title"] = HOSTILE
        report["entries"][0] |= {"name": HOSTILE, "notes": [HOSTILE], "untested": [HOSTILE]}
        report["entries"][0]["untested"].append("far")
        report["entries"][0]["left_out"] = [{"key": HOSTILE, "untested": "far", "reason": HOSTILE}]
        report |= {"target": HOSTILE, "host": HOSTILE, "errors": [f"\x1b[2J\n```\n{HOSTILE}"]}
        (self.folder / "warpsift-out/report.json").write_text(json.dumps(report))
        assert self.say("report", "warpsift-out").exit_code == 0
        return report
