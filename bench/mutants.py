"""Scores warpsift on mechanical mutants of the bundled kernels' PTX, on the emulator.

A plugin embeds its PTX as text, and each mutation keeps its length, so a mutant is a patched copy of the
plugin. Like an edit of the source, it changes every copy of an instruction that inlining and templates made.
"""

import argparse
import random
import re
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from compiled_code import LOCATION, MODULE
from searching import parser_with_common_flags, search

ROOT = Path(__file__).resolve().parents[1]
FLIPPED = {"lt": "ge", "ge": "lt", "le": "gt", "gt": "le", "eq": "ne", "ne": "eq"}
OFF_BY_ONE = {"lt": "le", "le": "lt", "gt": "ge", "ge": "gt"}

FILE = re.compile(r'\.file\s+(\d+) ".*?/(kernels/[^"]*)"')
STATEMENT = re.compile(
    rf"{LOCATION}"
    r"|setp\.(?P<comparison>lt|le|gt|ge|eq|ne)"
    r"|(?P<barrier>bar(?:\.warp)?\.sync[^;]*;)"
)


@dataclass(frozen=True, order=True)
class Mutant:
    file: str
    line: int
    column: int
    kind: str
    change: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column} {self.change}"


def edits(statement: re.Match[str]) -> Iterator[tuple[str, str, str]]:
    """The kind, description and new text of each mutation of a statement."""
    if statement["barrier"]:
        yield "barrier dropped", "no barrier", " " * len(statement[0])
        return
    old = statement["comparison"]
    for kind, table in (("comparison flipped", FLIPPED), ("bound off by one", OFF_BY_ONE)):
        if old in table:
            yield kind, f"{old} to {table[old]}", f"setp.{table[old]}"


def all_mutants(plugin: str) -> dict[Mutant, list[tuple[int, str]]]:
    """For each mutant, the offsets in the plugin and the text to put there."""
    mutants: dict[Mutant, list[tuple[int, str]]] = defaultdict(list)
    for module in MODULE.finditer(plugin):
        ours = dict(FILE.findall(module[0]))
        place: list[str] | None = None
        for statement in STATEMENT.finditer(plugin, module.start(), module.end()):
            if statement["place"]:
                # An intrinsic from the toolkit's headers counts as the line that calls it.
                places = [words.split() for words in statement.group("place", "caller") if words]
                place = next((words for words in places if words[0] in ours and words[1] != "0"), None)
            elif place:
                for kind, change, text in edits(statement):
                    mutant = Mutant(ours[place[0]], int(place[1]), int(place[2]), kind, change)
                    mutants[mutant].append((statement.start(), text))
    return mutants


def op_flags(mutant: Mutant, ops: list[str]) -> list[str]:
    """Returns --op flags for the ops that the mutant's path names, or else for its whole family."""
    family = Path(mutant.file).parts[1]
    named = [op for op in ops if re.match(rf"kernels/{op.replace('.', '/')}(/|\.cu$)", mutant.file)]
    return [f"--op={op}" for op in named or [family]]


def catching_check(options: argparse.Namespace, plugin: bytes, flags: list[str]) -> str | None:
    with tempfile.NamedTemporaryFile(suffix=".so") as file:
        Path(file.name).write_bytes(plugin)
        flags = [*flags, "--target", file.name, "--device=cpu", "--jobs=1", "--seed=1", "--fail-fast"]
        for engine in (["check"], ["fuzz", "--time", options.time]):
            result = search(options, *engine, *flags, "--shrink-time=1ms")
            if result.report["findings"]:
                return str(result.report["findings"][0]["check"])
    return None


def main() -> int:
    parser = parser_with_common_flags(__doc__, device="cpu")
    parser.add_argument("--count", type=int, default=200, help="mutants, drawn from all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--time", default="10s", help="of fuzz, for a mutant that survives check")
    parser.add_argument("--only", default="", help="a regular expression for the mutants to run")
    options = parser.parse_args()

    original = (options.build / "lib/warpsift/builtin.so").read_bytes()
    mutants = all_mutants(original.decode("latin-1"))
    # Each mutant has its own random key, so a change to one kernel leaves the rest of the sample as it is.
    drawn = sorted(mutants, key=lambda mutant: random.Random(f"{options.seed} {mutant}").random())
    drawn = sorted(mutant for mutant in drawn[: options.count] if re.search(options.only, str(mutant)))
    ops = [entry["op"] for entry in search(options, "check", "--device=cpu", "--cases=1").report["entries"]]

    def score(mutant: Mutant) -> str | None:
        plugin = bytearray(original)
        for offset, text in mutants[mutant]:
            plugin[offset : offset + len(text)] = text.encode()
        return catching_check(options, bytes(plugin), op_flags(mutant, ops))

    caught: Counter[str] = Counter()
    with ThreadPoolExecutor(options.at_once) as pool:
        for mutant, check in zip(drawn, pool.map(score, drawn), strict=True):
            source = (ROOT / mutant.file).read_text().splitlines()[mutant.line - 1].strip()
            print(f"{mutant}: {check}" if check else f"{mutant}: SURVIVED: {source}", flush=True)
            caught[mutant.kind] += check is not None
    for kind, count in sorted(Counter(mutant.kind for mutant in drawn).items()):
        print(f"{kind}: {caught[kind]} of {count} caught")
    print(f"{caught.total()} of {len(drawn)} caught, drawn from {len(mutants)}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
