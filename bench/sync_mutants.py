"""Scores the race detector on mutants that each drop one barrier, fence or wait from a library's kernels.

Each target is run once, which fills the caches of compiled code. A mutant is a copy of those caches with the
instructions of one source line blanked out of the PTX, so nothing is compiled again. It is caught if a case
fails that passed before. Run it with the Python that has the libraries.
"""

import os
import random
import re
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from compiled_code import FILE, LOCATION, MODULE, binaries, check, lines_never_run
from searching import Result, parser_with_common_flags

STATEMENT = re.compile(
    rf"{LOCATION}"
    r"|(?P<wait>\b(bar(rier)?(\.warp)?\.sync|barrier\.cluster|membar|fence\.(sc|acq_rel)|griddepcontrol\.wait"
    r"|cp\.async\.wait)[^;]*;)"
    r"|(?<=\.)(?P<order>acquire|release|acq_rel)(?=\.)"
)
# Triton adds barriers of its own, which no edit of the source can drop.
IN_SOURCE = re.compile(r"sync|fence|barrier|wait|acquire|release|acq_rel", re.IGNORECASE)
Edits = dict[Path, list[tuple[int, str]]]


@dataclass(frozen=True, order=True)
class Mutant:
    file: str
    line: int

    def source(self) -> str:
        return Path(self.file).read_text().splitlines()[self.line - 1].strip()

    def __str__(self) -> str:
        return f"{Path(self.file).name}:{self.line}"


def statements(text: str, never_run: dict[str, list[int]]) -> Iterator[tuple[Mutant, re.Match[str]]]:
    """Each synchronising instruction, under the innermost line of the library that it comes from."""
    for module in MODULE.finditer(text):
        ours = {number: path for number, path in FILE.findall(module[0]) if path in never_run}
        owners: dict[str, Mutant | None] = {}
        owner = None
        for statement in STATEMENT.finditer(text, module.start(), module.end()):
            if statement["place"]:
                file, line, _ = statement["place"].split()
                own = Mutant(ours[file], int(line)) if file in ours and line != "0" else None
                owner = owners[statement["place"]] = own or owners.get(statement["caller"])
            elif owner and owner.line not in never_run[owner.file]:
                yield owner, statement


def all_mutants(cache: Path, baseline: Result) -> dict[Mutant, Edits]:
    """Returns the mutants on lines that the target's cases ran."""
    mutants: dict[Mutant, Edits] = defaultdict(lambda: defaultdict(list))
    for file, content in binaries(cache):
        for mutant, statement in statements(content, lines_never_run(baseline)):
            text = "relaxed" if statement["order"] else " " * len(statement[0])
            mutants[mutant][file.relative_to(cache)].append((statement.start(), text))
    return {mutant: edits for mutant, edits in mutants.items() if IN_SOURCE.search(mutant.source())}


def copy_with(cache: Path, edits: Edits, copy: Path) -> None:
    shutil.copytree(cache, copy, copy_function=os.link)
    changed = {file: bytearray((cache / file).read_bytes()) for file in edits}
    for file, content in changed.items():
        for offset, text in edits[file]:
            content[offset : offset + len(text)] = text.encode()
    # Triton's cache names its files by their full paths.
    for index in cache.rglob("__grp__*"):
        changed[index.relative_to(cache)] = bytearray(index.read_bytes().replace(bytes(cache), bytes(copy)))
    for file, content in changed.items():
        (copy / file).unlink()
        (copy / file).write_bytes(content)


def main() -> int:
    parser = parser_with_common_flags(__doc__, device="cpu")
    parser.add_argument("targets", nargs="+", help="each an entry point, such as sglang:select.v1")
    parser.add_argument("--cache", type=Path, required=True, help="a folder for compiled code, which is kept")
    parser.add_argument("--count", type=int, default=50, help="mutants, drawn from all")
    parser.add_argument("--cases", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    cache, cases = options.cache.resolve(), f"--cases={options.cases}"

    with ThreadPoolExecutor(options.at_once) as pool:
        results = pool.map(lambda target: check(options, target, cache, cases), options.targets)
        baselines = dict(zip(options.targets, results, strict=True))
    edits: dict[Mutant, Edits] = {}
    reached_by: dict[Mutant, list[str]] = defaultdict(list)
    for target, baseline in baselines.items():
        for mutant, places in all_mutants(cache, baseline).items():
            edits[mutant] = places
            reached_by[mutant].append(target)
    drawn = sorted(
        sorted(edits, key=lambda m: random.Random(f"{options.seed} {m}").random())[: options.count]
    )

    def score(mutant: Mutant) -> str | None:
        with tempfile.TemporaryDirectory(dir=cache.parent) as folder:
            copy_with(cache, edits[mutant], Path(folder, "cache"))
            for target in reached_by[mutant]:
                before = {tuple(line[:2]): line[2] for line in baselines[target].verdicts}
                flags = [] if baselines[target].report["findings"] else ["--fail-fast"]
                for line in check(options, target, Path(folder, "cache"), cases, *flags).verdicts:
                    if line[2] == "failed" and before[tuple(line[:2])] != "failed":
                        return f"{line[3]}/{line[4]}"
        return None

    caught = 0
    with ThreadPoolExecutor(options.at_once) as pool:
        for mutant, rule in zip(drawn, pool.map(score, drawn), strict=True):
            print(f"{mutant}: {rule or 'SURVIVED'}: {mutant.source()}", flush=True)
            caught += rule is not None
    print(f"{caught} of {len(drawn)} caught, drawn from {len(edits)}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
