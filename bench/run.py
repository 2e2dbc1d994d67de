"""Measures warpsift and its peers in one run, and prints Markdown tables."""

import argparse
import subprocess
from pathlib import Path

import depth
import harness_rates
import kernel_times
import triton_rates
import verdict_times
from measuring import BENCH, has_gpu

PARTS = {
    "emulator": kernel_times.emulator_rows,
    "triton": triton_rates.rows,
    "harness": harness_rates.rows,
    "sampler": kernel_times.sampler_rows,
    "movers": kernel_times.mover_rows,
    "verdicts": verdict_times.rows,
    "depth": depth.rows,
}
PARTS_FOR_A_GPU = ("harness", "sampler", "movers")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=PARTS, help="repeatable; by default all")
    parser.add_argument("--build", type=Path, default=BENCH.parent / "build")
    arguments = parser.parse_args()

    on_gpu = has_gpu(arguments.build)
    if on_gpu:
        subprocess.run(["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"], check=True)

    for part in arguments.part or PARTS:
        if part in PARTS_FOR_A_GPU and not on_gpu:
            print(f"\n{part}: skipped, since this machine has no GPU")
            continue
        print(f"\n{part}\n\n| Measure | Ours | Peer | Ratio | Goal |\n|---|---|---|---|---|")
        for row in PARTS[part](arguments.build):
            print(row.markdown(), flush=True)


if __name__ == "__main__":
    main()
