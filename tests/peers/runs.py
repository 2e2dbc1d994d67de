"""Runs the warpsift command on a library of this environment, on the CPU."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FINDINGS = ROOT / "corpus/findings"


def side_by_side(release):
    """The folder of a release that requirements-side-by-side.txt lists, such as "vllm-0.26.0"."""
    return Path(sys.prefix) / "releases" / release


def _run(out, *arguments):
    command = [os.environ.get("WARPSIFT", ROOT / "build/bin/warpsift"), *arguments]
    command += ["--device=cpu", f"--python={sys.executable}", f"--out={out}"]
    # Without bytecode, every worker takes twice as long to start.
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    report = json.loads((out / "report.json").read_text())
    assert done.returncode == bool(report["findings"])
    return report


def check(folder, target, entries=(), *, cases, saved=None, flags=()):
    """The report of a `check`, which has no saved case to help it but those in the folder `saved`."""
    (folder / "no-cases").mkdir()
    flags = [
        f"--corpus={saved or folder / 'no-cases'}",
        f"--cases={cases}",
        "--shrink-time=5s",
        *flags,
    ]
    return _run(folder / "out", "check", f"--target={target}", *(f"--entry={e}" for e in entries), *flags)


def replay(folder, target, *files):
    return _run(folder / "out", "replay", *files, f"--target={target}", "--repeat=1")


def replay_recipes(folder, target, entries, recipes):
    """Replays a case of each op. That costs one worker, where `check` starts two more for each finding."""
    for op, recipe in recipes.items():
        (folder / f"{op}.json").write_text(json.dumps({"format": 1, "op": op, "recipe": recipe}))
    return replay(folder, target, *(folder / f"{op}.json" for op in recipes), *(f"--entry={e}" for e in entries))


def passed(report):
    """By entry point, the cases that ran and did not fail."""
    others = ("failed", "declined", "not_runnable")
    return {entry["name"]: entry["cases"] - sum(entry[key] for key in others) for entry in report["entries"]}


def broken_rules(report):
    return {(finding["entry"], finding["rule"]) for finding in report["findings"]}


def failing_entries(report):
    """Those with a wrong result. An exception or a crash does not count."""
    return {f["entry"] for f in report["findings"] if f["check"] not in ("error", "crash", "hang")}
