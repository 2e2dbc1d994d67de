"""Reads what the default build compiles, from its compile_commands.json."""

import json
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def compile_commands() -> dict[Path, str]:
    """The command that compiles each unit."""
    database = json.loads((ROOT / "build/compile_commands.json").read_text())
    return {Path(entry["file"]): entry["command"] for entry in database}


def unity_units(commands: dict[Path, str]) -> dict[Path, list[Path]]:
    """The source files of each unit that cmake/unity.cmake made."""
    return {
        unit: [ROOT / name for name in re.findall(r'#include "(.*)"', unit.read_text())]
        for unit in commands
        if unit.parent.name == "Unity"
    }
