"""The adapters' Triton kernels on the emulator, beside Triton's interpreter on the same launches."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from measuring import BENCH, Row

TARGETS = (
    "vllm:triton.top_k,triton.top_p,runner_v2,rejection.runner_v2,moe,kv.writer",
    "sglang:filter,verify.chain,verify.target_only_triton,verify.greedy_triton,moe.gate.softmax,"
    "moe.align.small_numel,moe.permute.ep_scatter,moe.permute.masked,moe.permute.cutlass,moe.combine,"
    "kv.reshape_and_cache_flash,kv.mla_float8",
    "megatron:route.sigmoid_triton,align,moe.mask_padding,moe.permute,moe.unpermute,moe.sum,kv.append",
)


def timings(build: Path, target: str) -> list[dict[str, float]]:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        flags = [f"--python={sys.executable}", f"--corpus={folder}", f"--out={folder}/out", "--timeout=1m"]
        small = ["--device=cpu", "--jobs=1", "--cases=4", "--max-elements=20000", "--shrink-time=1ms"]
        subprocess.run(
            [build / "bin/warpsift", "check", f"--target={BENCH / 'triton_target.py'}", *flags, *small],
            env={**os.environ, "BENCH_TARGET": target, "BENCH_LOG": str(log)},
            capture_output=True,
            check=False,
        )
        return [json.loads(line) for line in log.read_text().splitlines()]


def rows(build: Path) -> Iterator[Row]:
    launches = defaultdict(list)
    for target in TARGETS:
        for line in timings(build, target):
            launches[f"{target.partition(':')[0]} {line['kernel']}"].append(line)

    speedups, costs = [], {}
    for kernel, lines in launches.items():
        costs[kernel] = sum(line["emulator"] for line in lines) / sum(line["without_races"] for line in lines)
        if both := [line for line in lines if "interpreter" in line]:
            ours, peer = (len(both) / sum(line[key] for line in both) for key in ("emulator", "interpreter"))
            speedups.append(ours / peer)
            yield Row(kernel, f"{ours:,.0f} launches/s", f"{peer:,.1f}", f"{ours / peer:.0f}x", "", True)
    speedup, cost = statistics.geometric_mean(speedups), statistics.geometric_mean(costs.values())
    yield Row(f"Geometric mean of {len(speedups)} kernels", "", "", f"{speedup:.0f}x", "30x", speedup >= 30)
    measure = f"Time with race detection over time without, {len(costs)} kernels"
    yield Row(measure, "", "", f"{cost:.2f}x", "2x", cost <= 2)
    for kernel in sorted(costs, key=costs.__getitem__)[-3:]:
        yield Row(f"The same for {kernel}", "", "", f"{costs[kernel]:.2f}x", "2x", costs[kernel] <= 2)
