"""Shows which check catches each planted fault, and how fast. Exits 1 on a miss by the first engine."""

import argparse
import json
import statistics
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import conventional
from fault_list import planted_faults
from searching import Result, parser_with_common_flags, search

ENGINES = {"fuzz": ["fuzz"], "fuzz --no-feedback": ["fuzz", "--no-feedback"], "check": ["check"]}
FAMILIES = (conventional.sampler, conventional.dispatcher, conventional.kv, conventional.schemas)
CONVENTIONAL_OPS = {op for family in FAMILIES for op, _ in family("float32")}


def attempts(options: argparse.Namespace, fault: str, engine: str) -> list[Result]:
    """Searches once for each seed, and returns the runs that found the fault."""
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


def conventional_verdict(options: argparse.Namespace, fault: str, op: str) -> str:
    return conventional.verdict(options, f"fault:{fault}", op) if op in CONVENTIONAL_OPS else "not run"


def measure(options: argparse.Namespace, fault: str) -> tuple[dict[str, bool], list[str]]:
    """Returns whether each column found the fault for every seed, and the row's cells from "Check" on."""
    runs = {engine: attempts(options, fault, engine) for engine in options.engine}
    results = [result for found in runs.values() for result in found]
    findings = [finding for result in results for finding in result.report["findings"]]
    sizes = [len(json.dumps(recipe)) for result in results for recipe in result.recipes]
    plain = conventional_verdict(options, fault, findings[0]["op"]) if findings else ""
    cells = [
        ", ".join(sorted({finding["check"] for finding in findings})),
        *(effort(found, options.seeds) for found in runs.values()),
        plain,
        str(statistics.median_low(sizes)) if sizes else "",
    ]
    always = {f"`{engine}`": len(found) == options.seeds for engine, found in runs.items()}
    return always | {"Conventional": plain == "found"}, cells


def controls_are_clean(options: argparse.Namespace) -> bool:
    """Checks the templates and the small kernels that faults patch, as they are without a patch."""
    controls = sorted(options.build.glob("kernels/faults/control_*.so"))
    results = [search(options, "check", "--target", file, "--device", options.device) for file in controls]
    unclean = [result.output for result in results if result.exit_code != 0]
    print(*unclean, f"Unpatched, {len(controls) - len(unclean)} of {len(controls)} are clean.", sep="\n")
    return not unclean


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def main() -> int:
    parser = parser_with_common_flags(__doc__, device="cpu")
    parser.add_argument("fault", nargs="*", help="by default all but the hard and slow ones")
    parser.add_argument("--engine", action="append", choices=ENGINES, help="repeatable; by default all")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--time", default="60s", help="for each run of fuzz")
    options = parser.parse_args()
    options.engine = options.engine or list(ENGINES)
    planted = planted_faults(options.build)
    faults = options.fault or list(planted_faults(options.build, "ordinary"))

    columns = [*(f"`{engine}`" for engine in options.engine), "Conventional"]
    print("Each engine's column has the median cases and the longest time to the first failure.\n")
    print_row("Fault", "Fidelity", "Check", *columns, "Repro, bytes")
    print("|---" * (len(columns) + 4) + "|")
    totals: Counter[str] = Counter()
    with ThreadPoolExecutor(options.at_once) as pool:
        for fault, (found, cells) in zip(faults, pool.map(partial(measure, options), faults), strict=True):
            print_row(f"`{fault}`", planted[fault].fidelity, *cells)
            totals.update(found)
    print_row(f"Found for every seed, of {len(faults)}", "", "", *(str(int(totals[c])) for c in columns), "")
    print()
    clean = bool(options.fault) or controls_are_clean(options)
    return 0 if clean and totals[columns[0]] >= len(faults) else 1


if __name__ == "__main__":
    sys.exit(main())
