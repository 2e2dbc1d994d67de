"""How soon `fuzz` finds the hard planted faults, with each source of feedback and with none."""

import argparse
import os
import statistics
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

from fault_list import planted_faults
from measuring import Row
from searching import parser_with_common_flags, search

SOURCES = ("oracle", "edges", "branches", "comparisons")
ENGINES = {
    "all": [],
    "none": ["--no-feedback"],
    **{source: ["--feedback", source] for source in SOURCES},
    **{f"all-but-{left}": ["--feedback", ",".join(s for s in SOURCES if s != left)] for left in SOURCES},
}

# The seconds to the first failure for each seed, by fault. A miss counts as the time allowed.
Times = dict[str, list[float]]


def seconds_to_find(options: argparse.Namespace, engine: str, fault: str, seed: int) -> float:
    flags = ["--target", f"fault:{fault}", "--device", options.device, "--seed", seed, "--jobs", 1]
    flags += ["--time", f"{options.seconds}s", "--fail-fast", "--shrink-time", "1ms", *ENGINES[engine]]
    # Confirming a large case can take longer than the search, and is not measured.
    interrupt = ("timeout", "--foreground", str(options.seconds + 2))
    findings = search(options, "fuzz", *flags, under=interrupt).report["findings"]
    return float(min([options.seconds, *(finding["first_seconds"] for finding in findings)]))


def measure(options: argparse.Namespace, engine: str) -> Times:
    runs = list(product(options.fault or planted_faults(options.build, "hard"), range(1, options.seeds + 1)))
    times: Times = {}
    with ThreadPoolExecutor(options.at_once) as pool:
        results = pool.map(lambda run: seconds_to_find(options, engine, *run), runs)
        for (fault, _), seconds in zip(runs, results, strict=True):
            times.setdefault(fault, []).append(seconds)
    return times


def found(times: Times, allowed: float) -> int:
    return sum(seconds < allowed for each in times.values() for seconds in each)


def speed_up(times: Times, unguided: Times) -> float:
    """The median over the faults of the ratio of their median times."""
    return statistics.median(statistics.median(unguided[f]) / statistics.median(times[f]) for f in times)


def parse(arguments: Sequence[str] | None = None) -> argparse.Namespace:
    parser = parser_with_common_flags(__doc__, device="cpu")
    parser.add_argument("fault", nargs="*", help="by default all the hard ones")
    parser.add_argument(
        "--engine", action="append", choices=ENGINES, help="repeatable; by default all and none"
    )
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--seconds", type=float, default=25, help="for each run")
    return parser.parse_args(arguments)


def rows(build: Path) -> Iterator[Row]:
    options = parse(["--build", str(build), "--at-once", str(len(os.sched_getaffinity(0)))])
    guided, unguided = measure(options, "all"), measure(options, "none")
    ours, theirs = found(guided, options.seconds), found(unguided, options.seconds)
    runs = f"Runs of {options.seconds:g} s that find a hard fault, of {len(guided) * options.seeds}"
    yield Row(runs, str(ours), f"`--no-feedback`: {theirs}", "", "more", ours > theirs)
    ratio = speed_up(guided, unguided)
    yield Row(
        "How much sooner, at the median fault", "", "`--no-feedback`", f"{ratio:.1f}x", "3x", ratio >= 3
    )


def main() -> None:
    options = parse()
    results = {engine: measure(options, engine) for engine in options.engine or ["all", "none"]}

    def cell(seconds: list[float]) -> str:
        median, hits = statistics.median(seconds), sum(each < options.seconds for each in seconds)
        return f"{median:.1f} s ({hits})" if median < options.seconds else f"missed ({hits})"

    lines = [["Fault", *results], ["---"] * (1 + len(results))]
    for fault in next(iter(results.values())):
        lines.append([f"`{fault}`", *(cell(times[fault]) for times in results.values())])
    lines.append(["Runs that found it", *(str(found(times, options.seconds)) for times in results.values())])
    if "none" in results:
        lines.append(["Median speed-up", *(f"{speed_up(t, results['none']):.1f}x" for t in results.values())])
    print(f"Each cell has the median time, and the runs of {options.seeds} that found the fault.\n")
    for line in lines:
        print("| " + " | ".join(line) + " |")


if __name__ == "__main__":
    main()
