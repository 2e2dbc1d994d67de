"""Measures that warpsift finds the headline faults and nothing in the bundled kernels; exit 1 if not."""

import argparse
import math
import statistics
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from searching import parser_with_common_flags, search

FAULTS = ["greedy-tie", "pivot-fallback", "ep1-padding", "inherited-block-rewrite"]
SEEDS = range(1, 11)
# Each stage of the soak: its cases, their least and largest size budget, and its workers.
SOAK = [(300, 2**24, 2**24, 12), (3_000, 2**20, 2**20, 12), (17_000, 2**13, 2**16, 1), (980_000, 1, 2**10, 1)]
SANITIZER_TOOLS = ["memcheck", "racecheck", "synccheck"]


def per_entry(options: argparse.Namespace, cases: int) -> int:
    """The `--cases` that gives at least this many over the bundled entry points."""
    return math.ceil(cases / len(search(options, "check", "--device", "cpu", "--cases", 1).report["entries"]))


def size_of(recipe: dict[str, Any]) -> tuple[int, int, str]:
    if "vocab" in recipe:
        return recipe.get("height", len(recipe["rows"])), recipe["vocab"], "{} x {} logits"
    if "history" in recipe:
        return len(recipe["requests"]), len(recipe["history"]), "{} requests, {} steps"
    return recipe["tokens"], recipe["hidden"], "{} x {} tokens"


def faults(options: argparse.Namespace) -> bool:
    """Each engine on each fault for ten seeds. Times include start-up and shrinking."""
    limit = 5 if options.device == "cuda" else 20
    print("| Fault | Engine | Found | Median cases | Slowest | Largest repro | Ids |\n" + "|---" * 7 + "|")
    passed = True
    for fault in FAULTS:
        ids: set[str] = set()
        for engine in ("check", "fuzz"):
            flags = ["--target", f"fault:{fault}", "--device", options.device, "--fail-fast", "--jobs", 1]
            with ThreadPoolExecutor(options.at_once) as pool:
                runs = [pool.submit(search, options, engine, *flags, "--seed", seed) for seed in SEEDS]
            found = [run.result() for run in runs if run.result().exit_code == 1]
            ids |= {finding["id"] for result in found for finding in result.report["findings"]}
            cases = statistics.median(result.report["findings"][0]["first_cases"] for result in found)
            slowest = max(result.seconds for result in found)
            first, second, words = max(size_of(recipe) for result in found for recipe in result.recipes)
            print(
                f"| `{fault}` | `{engine}` | {len(found)} of {len(SEEDS)} | {cases:g} | {slowest:.1f} s "
                f"| {words.format(first, second)} | {len(ids)} |",
                flush=True,
            )
            passed &= len(found) == len(SEEDS) and slowest <= limit and len(ids) <= 2
    return passed


def soak(options: argparse.Namespace) -> bool:
    """A million cases. Small ones run fastest in one worker, and large ones in many."""
    clean = True
    for seed, (cases, least, most, jobs) in enumerate(SOAK):
        flags = ["--min-elements", least, "--max-elements", most, "--jobs", jobs, "--seed", seed]
        result = search(
            options, "check", "--device", options.device, "--cases", per_entry(options, cases), *flags
        )
        print(f"Budgets of {least:,} to {most:,} elements", result.output, sep="\n", flush=True)
        clean &= result.exit_code == 0
    return clean


def sanitizer(options: argparse.Namespace) -> bool:
    """2,000 cases under each of compute-sanitizer's tools, with an allocation for each tensor."""
    flags = [
        "--device",
        "cuda",
        "--cases",
        per_entry(options, 2000),
        "--jobs",
        1,
        "--exact-allocations",
        "--max-elements",
        2**16,
    ]

    def is_clean(tool: str) -> bool:
        under = ["compute-sanitizer", "--tool", tool, "--target-processes", "all", "--error-exitcode", "9"]
        result = search(options, "check", *flags, "--timeout", "2m", under=under)
        remarks = [line for line in result.output.splitlines() if line.startswith("=====")]
        print(f"{tool}: exit {result.exit_code}, {result.report['cases']} cases", *remarks[:20], sep="\n  ")
        return result.exit_code == 0

    with ThreadPoolExecutor(options.at_once) as pool:
        return all(list(pool.map(is_clean, SANITIZER_TOOLS)))


def agreement(options: argparse.Namespace) -> bool:
    """The same 10,000 cases on the emulator and on the GPU."""
    agreed: Counter[str] = Counter()
    differed = 0
    for target in ["builtin", *(f"fault:{fault}" for fault in FAULTS)]:
        cases = per_entry(options, 6000) if target == "builtin" else 1000
        flags = ["--target", target, "--cases", cases, "--max-elements", 2**18, "--shrink-time", "1ms"]
        with ThreadPoolExecutor() as pool:
            runs = [pool.submit(search, options, "check", *flags, "--device", on) for on in ("cpu", "cuda")]
        for emulated, real in zip(runs[0].result().verdicts, runs[1].result().verdicts, strict=True):
            if emulated == real:
                agreed[real[2]] += 1
            else:
                differed += 1
                print(target, "emulator:", *emulated, "GPU:", *real)
    print(f"{agreed.total():,} verdicts are the same ({dict(agreed)}), and {differed} differ")
    return differed == 0


def main() -> int:
    parts = {part.__name__: part for part in (faults, soak, sanitizer, agreement)}
    parser = parser_with_common_flags(__doc__, device="cuda")
    parser.add_argument("part", choices=parts)
    options = parser.parse_args()
    return 0 if parts[options.part](options) else 1


if __name__ == "__main__":
    sys.exit(main())
