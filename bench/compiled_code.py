"""Runs `check` with its own caches of Triton and CUDA builds, and reads the PTX that it left there."""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from searching import Result, search

MODULE = re.compile(r"\.version [^\0]*")
LOCATION = r"\.loc\s+(?P<place>\d+ \d+ \d+)(?:.*inlined_at (?P<caller>\d+ \d+ \d+))?"
FILE = re.compile(r'\.file\s+(\d+) "([^"]*)"')


def check(options: argparse.Namespace, target: str, cache: Path, *flags: object, **variables: str) -> Result:
    """Runs `check` on the emulator, with `variables` in its environment."""
    variables |= {"XDG_CACHE_HOME": str(cache), "TRITON_CACHE_DIR": str(cache / "triton")}
    under = ["env", *(f"{name}={value}" for name, value in variables.items())]
    where = ["--device=cpu", "--jobs=1", f"--python={sys.executable}", "--shrink-time=1ms"]
    return search(options, "check", "--target", target, *where, *flags, under=under)


def binaries(cache: Path) -> Iterator[tuple[Path, str]]:
    """Yields each file that may hold PTX, with its content decoded as one character for each byte."""
    for file in (*cache.rglob("*.so"), *cache.rglob("*.cubin")):
        yield file, file.read_bytes().decode("latin-1")


def lines_never_run(result: Result) -> dict[str, list[int]]:
    """Maps each source file of the launched kernels to the lines that never ran."""
    return {source["path"]: source["never_run"] for source in result.report.get("sources", [])}


def lines_run(cache: Path, result: Result) -> set[tuple[str, int]]:
    """The source lines that have instructions, less those that the report lists as never run."""
    never_run, lines = lines_never_run(result), set()
    for _, text in binaries(cache):
        for module in MODULE.findall(text):
            files = dict(FILE.findall(module))
            lines |= {(files[file], int(line)) for file, line in re.findall(r"\.loc\s+(\d+) (\d+)", module)}
    return {
        (file, line) for file, line in lines if line and file in never_run and line not in never_run[file]
    }
