"""The bundled kernels beside their peers on a GPU, and the emulator beside its goals."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from measuring import BENCH, Row, json_lines

EMULATOR_GOALS = {64: 282, 1024: 242, 131072: 29}


def most_of_peer(line: dict[str, Any]) -> float | None:
    """The goal, as our time over the peer's; None for a figure that only gives context."""
    if line["peer"] == "copy":
        return 1 / 0.8
    if "ties" in line["measure"]:
        return 3
    if line["peer"] == "one read of the logits":
        return 2 if line["shape"].startswith("256 ") else None
    return 0.5 if line["measure"] == "sample, k = 50, p = 0.9" else 1


def kernel_row(line: dict[str, Any]) -> Row:
    ratio, most = line["ours_us"] / line["peer_us"], most_of_peer(line)
    return Row(
        f"{line['measure']}, {line['shape']}",
        f"{line['ours_us']:.1f} µs",
        f"{line['peer']}: {line['peer_us']:.1f}",
        f"{ratio:.2f}",
        "" if most is None else f"{most:g} at most",
        most is None or ratio <= most,
    )


def sampler_rows(build: Path) -> Iterator[Row]:
    yield from map(kernel_row, json_lines(build / "bin/bench-sampler"))


def mover_rows(build: Path) -> Iterator[Row]:
    lines = json_lines(build / "bin/bench-movers")
    yield from map(kernel_row, lines)
    ours = {line["measure"]: line["ours_us"] for line in lines}
    for line in json_lines(sys.executable, BENCH / "megatron_permute.py"):
        yield kernel_row({**line, "ours_us": ours[line["measure"]]})


def emulator_rows(build: Path) -> Iterator[Row]:
    for line in json_lines(build / "bin/bench-emulator"):
        if line["measure"] == "first_launch":
            yield Row("First launch", f"{line['cpu_seconds']:.2f} s", "", "", "2 s", line["cpu_seconds"] <= 2)
            continue
        rate, least = line["launches_per_cpu_second"], EMULATOR_GOALS[line["vocabulary"]]
        measure = f"FlashInfer's top-k sampler, vocabulary {line['vocabulary']:,}"
        yield Row(measure, f"{rate:,.0f} cases/s", "", f"{rate / least:.1f}x", str(least), rate >= least)
