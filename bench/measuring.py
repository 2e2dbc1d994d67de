"""What every part of the benchmark uses: running programs, and a row of the table."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BENCH = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Row:
    measure: str
    ours: str
    peer: str
    ratio: str
    goal: str
    met: bool

    def markdown(self) -> str:
        goal = self.goal if self.met else f"{self.goal}: **short**"
        return f"| {self.measure} | {self.ours} | {self.peer} | {self.ratio} | {goal} |"


def has_gpu(build: Path) -> bool:
    probe = [str(build / "bin/warpsift"), "list", "--target", "builtin", "--device", "cuda"]
    return subprocess.run(probe, capture_output=True, check=False).returncode == 0


def json_lines(*command: str | Path) -> list[dict[str, Any]]:
    """Runs a benchmark program, which prints a JSON object for each figure."""
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")]
