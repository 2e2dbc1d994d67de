"""Runs the warpsift command on a library of this environment, by default on the CPU."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
WARPSIFT = os.environ.setdefault("WARPSIFT", str(ROOT / "build/bin/warpsift"))
FINDINGS = ROOT / "corpus/findings"


def side_by_side(release):
    """The folder of a release that requirements-side-by-side.txt lists, such as "vllm-0.26.0"."""
    return Path(sys.prefix) / "releases" / release


def command(*arguments):
    """Runs warpsift to a verdict: clean, or findings."""
    flags = [f"--python={sys.executable}", *([] if "--device=cuda" in arguments else ["--device=cpu"])]
    done = subprocess.run([WARPSIFT, *arguments, *flags], capture_output=True, text=True, check=False)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    return done


def _report(out, *arguments):
    done = command(*arguments, f"--out={out}")
    report = json.loads((out / "report.json").read_text())
    assert done.returncode == bool(report["findings"])
    return report


def _selection(target, entries):
    return [f"--target={target}", *(f"--entry={entry}" for entry in entries)]


def check(folder, target, entries=(), *, cases, saved=None, flags=()):
    """Returns the report of a `check`, whose only saved cases are those in the folder `saved`."""
    (folder / "no-cases").mkdir(exist_ok=True)
    flags = [f"--corpus={saved or folder / 'no-cases'}", f"--cases={cases}", "--jobs=1", *flags]
    return _report(folder / "out", "check", *_selection(target, entries), "--shrink-time=2s", *flags)


def replay(folder, target, *files):
    return _report(folder / "out", "replay", *files, f"--target={target}", "--repeat=1")


def probe(target, entries=(), *, cases):
    """Returns the output of `probe` by entry point. It starts one worker, where `check` starts many."""
    done = command("probe", *_selection(target, entries), f"--cases={cases}", "--max-elements=2000")
    return {section.split()[0]: section for section in done.stdout.split("\n\n")[1:]}


def wrong_under_every_contract(sections):
    """The entry points of a `probe` that gave a wrong result. An exception does not count."""
    return {
        name
        for name, text in sections.items()
        if "No candidate fits" in text and "refused" not in text and "declined" not in text
    }


def passed(report):
    """By entry point, the cases that ran and did not fail."""
    others = ("failed", "declined", "not_runnable")
    return {entry["name"]: entry["cases"] - sum(entry[key] for key in others) for entry in report["entries"]}


def broken_rules(report):
    return {(finding["entry"], finding["rule"]) for finding in report["findings"]}


def failing_entries(report):
    """The entry points with a wrong result. An exception or a crash does not count."""
    return {f["entry"] for f in report["findings"] if f["check"] not in ("error", "crash", "hang")}
