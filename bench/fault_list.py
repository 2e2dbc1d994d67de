"""Reads the list of planted faults that kernels/faults/CMakeLists.txt writes into a build."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Fault:
    fidelity: str
    difficulty: str
    twin: Path
    """The plugin with the same kernel, built without the fault."""
    group: str
    """The stem of the file in kernels/faults that declares it, such as "schemas"."""


def planted_faults(build: Path, difficulty: str | None = None, group: str | None = None) -> dict[str, Fault]:
    """Returns the faults in the order of their ids: all, or those of one difficulty or group."""
    rows = sorted(line.split("\t") for line in (build / "kernels/faults/faults.tsv").read_text().splitlines())
    return {
        name: Fault(fidelity, its_difficulty, build / twin, its_group)
        for name, fidelity, its_difficulty, twin, its_group in rows
        if difficulty in (None, its_difficulty) and group in (None, its_group)
    }
