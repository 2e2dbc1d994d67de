"""Compares the derived tolerances with a fixed allclose, on the same cases of the ops that schemas define.

False alarms are counted on correct kernels: the templates, and any further targets. Faults are the planted
ones of these ops. The build needs the targets `faults` and `bench-allclose`.
"""

import argparse
import copy
import shlex
import shutil
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fault_list import planted_faults
from searching import parser_with_common_flags, search

ROOT = Path(__file__).resolve().parents[1]
RULES = ("derived", "allclose")


def with_allclose(options: argparse.Namespace, folder: Path) -> argparse.Namespace:
    """Copies the product with the allclose worker library, and returns options that point at the copy."""
    changed = copy.copy(options)
    changed.build = folder
    for part in ("bin", "lib", "share", "include"):
        shutil.copytree(options.build / part, folder / part)
    shutil.copy(options.build / "bench/allclose/libwarpsift_worker.so", folder / "lib/warpsift")
    return changed


def tally(options: argparse.Namespace, target: list[str], cases: int) -> Counter[str]:
    flags = ["--device", options.device, "--jobs", "1", "--cases", str(cases), "--shrink-time", "1ms"]
    flags += ["--seed", str(options.seed), "--max-elements", str(options.max_elements)]
    result = search(options, "check", *flags, "--target", *target)
    total: Counter[str] = Counter()
    for entry in result.report["entries"]:
        total.update({key: entry.get(key, 0) for key in ("cases", "failed", "undecided")})
    return total


def main() -> int:
    parser = parser_with_common_flags(__doc__, device="cuda")
    parser.add_argument(
        "target", nargs="*", help='a correct one, with any flags, as "vllm:layer --cases 500"'
    )
    parser.add_argument("--cases", type=int, default=125_000, help="for each correct entry point")
    parser.add_argument("--fault-cases", type=int, default=2000)
    parser.add_argument("--max-elements", type=int, default=1 << 16)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    controls = sorted(options.build.glob("kernels/faults/control_*.so"))
    templates = [f"control_{file.stem.replace('.', '_')}" for file in ROOT.glob("templates/*.*.cu")]
    correct = [shlex.split(target) for target in options.target]
    correct = correct or [[str(file)] for file in controls if file.stem in templates]
    faults = planted_faults(options.build, group="schemas") if options.fault_cases else {}
    faulty = [[f"fault:{fault}"] for fault in faults]

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.at_once) as pool:
        builds = (options, with_allclose(options, Path(folder)))
        runs = [
            [pool.submit(tally, build, target, cases) for build in builds]
            for targets, cases in ((correct, options.cases), (faulty, options.fault_cases))
            for target in targets
        ]
        print("| Target | Cases | Undecided | Failed, derived | Failed, allclose |\n|---|---|---|---|---|")
        totals: Counter[str] = Counter()
        for target, pair in zip(correct + faulty, runs, strict=True):
            derived, fixed = (run.result() for run in pair)
            cells = [derived["cases"], derived["undecided"], derived["failed"], fixed["failed"]]
            print(
                f"| `{Path(target[0]).name}` | " + " | ".join(f"{cell:,}" for cell in cells) + " |",
                flush=True,
            )
            for rule, counts in zip(RULES, (derived, fixed), strict=True):
                if target in correct:
                    totals.update({f"{rule} cases": counts["cases"], f"{rule} alarms": counts["failed"]})
                else:
                    totals[f"{rule} faults"] += counts["failed"] > 0
    print()
    for rule in RULES:
        print(
            f"{rule}: {totals[f'{rule} alarms']:,} false alarms in {totals[f'{rule} cases']:,} "
            f"cases, and {totals[f'{rule} faults']} of {len(faulty)} faults caught."
        )
    return 1 if totals["derived alarms"] else 0


if __name__ == "__main__":
    sys.exit(main())
