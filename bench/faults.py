"""Shows which check catches each planted fault, and how fast. Exits 1 if the first engine misses one."""

import argparse
import json
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor

from searching import Result, parser_with_common_flags, search

ENGINES = {"fuzz": ["fuzz"], "fuzz --no-feedback": ["fuzz", "--no-feedback"], "check": ["check"]}


def attempts(options: argparse.Namespace, fault: str, engine: str) -> list[Result]:
    """The runs that found the fault, of one for each seed."""
    command, *flags = ENGINES[engine]
    flags += ["--target", f"fault:{fault}", "--device", options.device, "--fail-fast", "--jobs", "1"]
    flags += ["--shrink-time", "10s", *(["--time", options.time] if command == "fuzz" else [])]
    results = [search(options, command, *flags, "--seed", seed) for seed in range(1, options.seeds + 1)]
    return [result for result in results if result.report["findings"]]


def effort(found: list[Result], seeds: int) -> str:
    if not found:
        return "missed"
    firsts = [result.report["findings"][0] for result in found]
    cases = statistics.median_low(finding["first_cases"] for finding in firsts)
    seconds = max(finding["first_seconds"] for finding in firsts)
    return f"{cases:,}, {seconds:.1f} s" + ("" if len(found) == seeds else f" ({len(found)} of {seeds})")


def main() -> int:
    parser = parser_with_common_flags(__doc__, device="cpu")
    parser.add_argument("fault", nargs="*", help="by default all")
    parser.add_argument("--engine", action="append", choices=ENGINES, help="repeatable; by default all")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--time", default="60s", help="for each run of fuzz")
    options = parser.parse_args()
    engines = options.engine or list(ENGINES)
    listing = (options.build / "kernels/faults/faults.tsv").read_text()
    fidelity = dict(line.split("\t") for line in listing.splitlines())
    faults = options.fault or sorted(fidelity)

    print("Each engine's column has the median cases and the longest time to the first failure.\n")
    print(
        "| Fault | Fidelity | Check | "
        + " | ".join(f"`{engine}`" for engine in engines)
        + " | Repro, bytes |"
    )
    print("|---" * (len(engines) + 4) + "|")
    always = dict.fromkeys(engines, 0)
    with ThreadPoolExecutor(options.at_once) as pool:
        rows = pool.map(lambda fault: [attempts(options, fault, engine) for engine in engines], faults)
        for fault, row in zip(faults, rows, strict=True):
            results = [result for found in row for result in found]
            checks = sorted({finding["check"] for result in results for finding in result.report["findings"]})
            sizes = [len(json.dumps(recipe)) for result in results for recipe in result.recipes]
            cells = [
                f"`{fault}`",
                fidelity[fault],
                ", ".join(checks),
                *(effort(found, options.seeds) for found in row),
            ]
            print(
                "| " + " | ".join(cells) + f" | {statistics.median_low(sizes) if sizes else ''} |", flush=True
            )
            for engine, found in zip(engines, row, strict=True):
                always[engine] += len(found) == options.seeds
    print(
        f"\nFound for every seed, of {len(faults)}: " + ", ".join(f"{n} by `{e}`" for e, n in always.items())
    )
    return 0 if always[engines[0]] == len(faults) else 1


if __name__ == "__main__":
    sys.exit(main())
