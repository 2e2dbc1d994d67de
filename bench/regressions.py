"""Scores the gate on one-line regressions, drawn mechanically in scratch copies of the libraries.

A first run of each target shows which lines of Python, Triton and CUDA it executes. A regression changes one
operator on one of them, and is scored by `check --baseline`. Run it with the Python that has the libraries.
"""

import argparse
import importlib.util
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path

from compiled_code import check, lines_run
from searching import parser_with_common_flags

OPERATORS = {
    **{" < ": " <= ", " <= ": " < ", " > ": " >= ", " >= ": " > ", " == ": " != ", " != ": " == "},
    **{" + ": " - ", " - ": " + ", " * ": " + ", " / ": " * ", " // ": " * ", " % ": " + ", " += ": " -= "},
    **{" && ": " || ", " || ": " && ", " & ": " | ", " | ": " & ", " and ": " or ", " or ": " and "},
    **{"min(": "max(", "max(": "min(", "minimum(": "maximum(", "maximum(": "minimum(", " not ": " "},
    **{"True": "False", "False": "True", "zeros(": "empty(", "stride(0)": "stride(1)", "[0]": "[1]"},
}
NO_BEHAVIOUR = re.compile(r"assert|CHECK|^\s*(def |#|//)")
FIRST_CASES = 60


@dataclass(frozen=True, order=True)
class Regression:
    library: str
    file: str
    line: int
    text: str
    language: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.text.strip()}"


def copy_library(options: argparse.Namespace, library: str, copy: Path) -> None:
    spec = importlib.util.find_spec(library)
    assert spec is not None and spec.submodule_search_locations, f"{library} is not installed"
    shutil.copytree(next(iter(spec.submodule_search_locations)), copy / library)
    if library == "vllm" and options.vllm_sources:
        shutil.copytree(options.vllm_sources, copy / "csrc")


def edits(library: str, tree: Path, file: Path, line: int, language: str) -> Iterator[Regression]:
    text = file.read_text().split("\n")[line - 1]
    code = text.split("#" if file.suffix == ".py" else "//")[0]
    for old, new in OPERATORS.items():
        if old in code and not NO_BEHAVIOUR.search(code):
            yield Regression(library, str(file.relative_to(tree)), line, text.replace(old, new, 1), language)


def candidates(options: argparse.Namespace, target: str) -> list[Regression]:
    library = target.split(":")[0]
    tree = options.work / library
    with tempfile.NamedTemporaryFile("r") as traced:
        path = os.pathsep.join([str(Path(__file__).parent / "traced"), os.environ.get("PYTHONPATH", "")])
        tracing = {"PYTHONPATH": path, "TRACED_ROOT": str(tree), "TRACED_LINES": traced.name}
        result = check(options, f"{target}@{tree}", options.work / "cache", "--cases", FIRST_CASES, **tracing)
        assert result.exit_code == 0, f"{target} must pass as it is:\n{result.output}"
        lines = [(Path(file), int(line), "Python") for file, line in (row.split("\t") for row in traced)]
    for file, line in lines_run(options.work / "cache", result):
        lines.append((Path(file), line, "Triton" if file.endswith(".py") else "CUDA"))
    return [edit for line in lines if line[0].is_relative_to(tree) for edit in edits(library, tree, *line)]


def draw(options: argparse.Namespace, pool: list[Regression]) -> list[Regression]:
    """Draws regressions from each library and language in turn, and never two on one line."""
    groups: dict[tuple[str, str], dict[tuple[str, int], Regression]] = defaultdict(dict)
    for edit in sorted(pool, key=lambda edit: random.Random(f"{options.seed} {edit}").random()):
        groups[edit.library, edit.language].setdefault((edit.file, edit.line), edit)
    turns = chain(*zip_longest(*(groups[group].values() for group in sorted(groups))))
    return [edit for edit in turns if edit is not None][: options.count]


def score(options: argparse.Namespace, edit: Regression, targets: list[str]) -> str | None:
    """Returns how the gate catches a regression, or None. Its first cases run alone first, which is faster.

    Those pass on the baseline, so a change that fails one of them would make the whole gate red.
    """
    base = options.work / edit.library
    with tempfile.TemporaryDirectory(dir=options.work) as folder:
        tree = Path(folder, "change")
        subprocess.run(["cp", "--archive", "--link", base, tree], check=True)
        lines = (tree / edit.file).read_text().split("\n")
        lines[edit.line - 1] = edit.text
        (tree / edit.file).unlink()
        (tree / edit.file).write_text("\n".join(lines))
        for whole in (False, True):
            for target in targets:
                flags = (
                    [f"--baseline={target}@{base}"] if whole else [f"--cases={FIRST_CASES}", "--fail-fast"]
                )
                result = check(options, f"{target}@{tree}", options.work / "cache", *flags)
                if result.exit_code != 0:
                    rules = {f"{finding['check']}/{finding['rule']}" for finding in result.report["findings"]}
                    return f"exit {result.exit_code} on {target} {sorted(rules)}, {result.seconds:.0f} s"
    return None


def main() -> int:
    parser = parser_with_common_flags(__doc__, device="cpu")
    parser.add_argument("targets", nargs="+", help="each an entry point, such as sglang:select.v1")
    parser.add_argument("--work", type=Path, required=True, help="a folder for copies and compiled code")
    parser.add_argument("--vllm-sources", type=Path, help="the csrc/ folder of the installed vLLM's release")
    parser.add_argument("--count", type=int, default=48)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    options.work = options.work.resolve()
    for library in {target.split(":")[0] for target in options.targets}:
        if not (options.work / library).exists():
            copy_library(options, library, options.work / library)

    reached_by: dict[Regression, list[str]] = defaultdict(list)
    red = 0
    with ThreadPoolExecutor(options.at_once) as pool:
        found = pool.map(lambda target: candidates(options, target), options.targets)
        for target, regressions in zip(options.targets, found, strict=True):
            for edit in set(regressions):
                reached_by[edit].append(target)
        drawn = {
            pool.submit(score, options, edit, reached_by[edit]): edit for edit in draw(options, [*reached_by])
        }
        for done in as_completed(drawn):
            print(f"{done.result() or 'GREEN'}: {drawn[done].language}: {drawn[done]}", flush=True)
            red += done.result() is not None
    print(f"{red} of {len(drawn)} red, drawn from {len(reached_by)}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
