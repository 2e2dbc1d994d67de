"""Measures warpsift and its peers in one run, and prints Markdown tables."""

import argparse
import subprocess
from pathlib import Path

import harness_rates
import kernel_times
import triton_rates
from measuring import BENCH

PARTS = {
    "emulator": kernel_times.emulator_rows,
    "triton": triton_rates.rows,
    "harness": harness_rates.rows,
    "sampler": kernel_times.sampler_rows,
    "movers": kernel_times.mover_rows,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=PARTS, help="repeatable; by default all")
    parser.add_argument("--build", type=Path, default=BENCH.parent / "build")
    arguments = parser.parse_args()

    probe = [arguments.build / "bin/warpsift", "list", "--target", "builtin", "--device", "cuda"]
    has_gpu = subprocess.run(probe, capture_output=True).returncode == 0
    if has_gpu:
        subprocess.run(["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"], check=True)

    for part in arguments.part or PARTS:
        if part not in ("emulator", "triton") and not has_gpu:
            print(f"\n{part}: skipped, since this machine has no GPU")
            continue
        print(f"\n{part}\n\n| Measure | Ours | Peer | Ratio | Goal |\n|---|---|---|---|---|")
        for row in PARTS[part](arguments.build):
            goal = row.goal if row.met else f"{row.goal}: **short**"
            print(f"| {row.measure} | {row.ours} | {row.peer} | {row.ratio} | {goal} |", flush=True)


if __name__ == "__main__":
    main()
