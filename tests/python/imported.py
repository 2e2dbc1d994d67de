"""Runs `warpsift import`, and reads back what it put in the case."""

import base64
import json
import os
import subprocess
from pathlib import Path

WARPSIFT = os.environ.get("WARPSIFT", Path(__file__).resolve().parents[2] / "build/bin/warpsift")


def run_import(file, *flags):
    command = [WARPSIFT, "import", file.name, *flags]
    return subprocess.run(command, cwd=file.parent, capture_output=True, text=True, check=False)


def imported(file, *flags):
    """The dtype, the number of rows and the bytes of a case whose rows are long enough to be packed."""
    ran = run_import(file, *flags)
    assert ran.returncode == 0, ran.stderr
    rows = json.loads((file.parent / ran.stdout.strip()).read_text())["recipe"]["rows"]
    values = b"".join(base64.b64decode(row["packed"]["base64"]) for row in rows)
    return rows[0]["packed"]["dtype"], len(rows), values


def complaint(file, *flags):
    ran = run_import(file, *flags)
    assert (ran.returncode, file.name in ran.stderr) == (2, True), ran.stderr
    return ran.stderr
