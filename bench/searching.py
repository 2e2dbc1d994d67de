"""Runs one search from an empty corpus, for the measurements of what warpsift finds."""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Result:
    exit_code: int
    seconds: float
    output: str
    report: dict[str, Any]
    recipes: list[dict[str, Any]]
    verdicts: list[list[str]]


def run_command(options: argparse.Namespace, *words: object, under: Sequence[str] = ()) -> Result:
    """Runs a command that writes a report."""
    with tempfile.TemporaryDirectory() as folder:
        out, verdicts = Path(folder, "out"), Path(folder, "verdicts")
        verdicts.touch()
        command = [*under, options.build / "bin/warpsift", *words, "--out", out]
        command += ["--verdicts", verdicts] if words[0] == "check" else []
        start = time.perf_counter()
        ran = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True)
        seconds = time.perf_counter() - start
        report = json.loads((out / "report.json").read_text())
        recipes = [
            json.loads((out / finding["case"]).read_text())["recipe"] for finding in report["findings"]
        ]
        lines = [line.split("\t") for line in verdicts.read_text().splitlines()]
        return Result(ran.returncode, seconds, ran.stdout, report, recipes, lines)


def search(options: argparse.Namespace, engine: str, *flags: object, under: Sequence[str] = ()) -> Result:
    """Runs `check` or `fuzz` from an empty corpus."""
    with tempfile.TemporaryDirectory() as corpus:
        return run_command(options, engine, *flags, "--corpus", corpus, under=under)


def parser_with_common_flags(description: str | None, device: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--device", choices=["cuda", "cpu"], default=device)
    parser.add_argument("--at-once", type=int, default=1, help="commands to run side by side")
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[1] / "build")
    return parser
