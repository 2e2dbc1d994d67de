"""Reads the PTX that a run left in the caches of Triton and of CUDA builds."""

import re
from collections.abc import Iterator
from pathlib import Path

from searching import Result

MODULE = re.compile(r"\.version [^\0]*")
FILE = re.compile(r'\.file\s+(\d+) "([^"]*)"')


def with_caches_in(folder: Path) -> list[str]:
    """The start of a command."""
    return ["env", f"XDG_CACHE_HOME={folder}", f"TRITON_CACHE_DIR={folder / 'triton'}"]


def binaries(cache: Path) -> Iterator[tuple[Path, str]]:
    """Each file that holds PTX, with one character for each of its bytes."""
    for file in (*cache.rglob("*.so"), *cache.rglob("*.cubin")):
        yield file, file.read_bytes().decode("latin-1")


def lines_never_run(result: Result) -> dict[str, list[int]]:
    """For each source file of the kernels that were launched."""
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
