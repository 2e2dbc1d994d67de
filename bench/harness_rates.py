"""How fast the harness checks cases on a GPU, and in how much memory. A plugin's rates include start-up."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from measuring import BENCH, Row, json_lines

# Each shape's rows, vocabulary, cases for a run of a few seconds, and goal as a ratio to Hypothesis.
SHAPES = [(4, 256, 100_000, 60), (8, 32_000, 8_000, 15), (32, 151_936, 400, 10)]
MIB = 2**20


@dataclass(frozen=True)
class Run:
    cases: int
    seconds: float
    worker_bytes: list[int]  # The resident size of the largest worker, ten times a second.

    @property
    def rate(self) -> float:
        return self.cases / self.seconds


def run(warpsift: Path, *words: str | Path) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        sizes: list[int] = []
        process = psutil.Popen(
            [warpsift, *words, "--device", "cuda", "--out", folder], stdout=subprocess.PIPE
        )
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess, ValueError):
                sizes.append(max(worker.memory_info().rss for worker in process.children()))
            with suppress(psutil.TimeoutExpired):
                process.wait(0.1)
        seconds = time.perf_counter() - start
        report = json.loads(Path(folder, "report.json").read_text())
        if report["findings"] or report["errors"]:
            raise SystemExit(process.stdout.read().decode())
        return Run(report["cases"], seconds, sizes)


def check_mask(warpsift: Path, rows: int, vocab: int, cases: int, jobs: int = 1) -> Run:
    """`check` on the bundled top-k mask, held like the peer to one shape of dense float32 logits."""
    contract = {
        "arguments": "top_k",
        "omissible": "[]",
        "top_k_off": "never",
        "dtypes": "float32",
        "layouts": "[]",
        "capturable": "false",
        "limits.top_k.max": min(vocab, 1024),
        "limits.rows.values": rows,
        "limits.vocab.values": vocab,
    }
    flags = [word for key, value in contract.items() for word in ("--contract", f"{key}={value}")]
    flags += ["--min-elements", str(rows * vocab), "--max-elements", str(rows * vocab)]
    with tempfile.TemporaryDirectory() as empty:
        flags += ["--cases", str(cases), "--jobs", str(jobs), "--corpus", empty]
        return run(warpsift, "check", "--op", "sampler.filter", *flags)


def against_hypothesis(warpsift: Path) -> Iterator[Row]:
    peers = json_lines(sys.executable, BENCH / "hypothesis_mask.py", *(f"{s[0]}x{s[1]}" for s in SHAPES))
    for (rows, vocab, cases, least), peer in zip(SHAPES, peers, strict=True):
        ours, theirs = check_mask(warpsift, rows, vocab, cases).rate, peer["cases_per_second"]
        yield Row(
            f"One `check` worker, top-k mask, {rows} x {vocab:,}",
            f"{ours:,.0f} cases/s",
            f"Hypothesis: {theirs:,.1f}",
            f"{ours / theirs:.1f}x",
            f"{least}x",
            ours >= least * theirs,
        )


def all_cores(warpsift: Path) -> Row:
    jobs, rows, vocab = len(os.sched_getaffinity(0)), 32, 151_936
    logits = check_mask(warpsift, rows, vocab, 800 * jobs, jobs).rate * rows * vocab
    return Row(
        f"Logits checked by {jobs} workers",
        f"{logits / 1e9:.2f} billion/s",
        "",
        "",
        "4 billion",
        logits >= 4e9,
    )


def fuzzing(warpsift: Path) -> Row:
    rate = run(warpsift, "fuzz", "--jobs", "1", "--max-elements", "1024", "--time", "6s", "--seed", "1").rate
    return Row(
        "`fuzz` on small cases of all ops, one job", f"{rate:,.0f} cases/s", "", "", "20,000", rate >= 20_000
    )


def defined_in_python(warpsift: Path) -> Row:
    """Neither side counts importing torch or compiling the kernel. Ours is a long run minus a short one."""

    def check(cases: int) -> Run:
        with tempfile.TemporaryDirectory() as empty:
            flags = ["--python", sys.executable, "--jobs", "1", "--cases", str(cases), "--corpus", empty]
            # No case is larger than the peer's largest, and none is given a smaller budget.
            flags += ["--min-elements", "1024", "--max-elements", "1024"]
            return run(warpsift, "check", "--target", BENCH / "softmax_target.py", *flags)

    theirs = json_lines(sys.executable, BENCH / "hypothesis_softmax.py")[0]["cases_per_second"]
    check(200)  # Fills the caches of Triton and Python.
    short, long = check(200), check(10_000)
    ours = (long.cases - short.cases) / (long.seconds - short.seconds)
    return Row(
        "A Triton softmax under an op defined in Python, up to 4 x 256",
        f"{ours:,.0f} cases/s",
        f"Hypothesis: {theirs:,.1f}",
        f"{ours / theirs:.1f}x",
        "3x",
        ours >= 3 * theirs,
    )


def replaying(warpsift: Path) -> Row:
    case = min((BENCH.parent / "corpus/sampler").glob("*.json"))
    seconds = statistics.median(run(warpsift, "replay", case).seconds for _ in range(3))
    return Row("`replay` of a minimised case", f"{seconds:.2f} s", "", "", "1 s", seconds <= 1)


def memory(warpsift: Path) -> Iterator[Row]:
    mixed = run(warpsift, "check", "--jobs", "1", "--cases", "2000").worker_bytes
    yield Row(
        "A worker's memory, default sizes",
        f"{max(mixed) / MIB:.0f} MiB",
        "",
        "",
        "1 GiB",
        max(mixed) < 1024 * MIB,
    )

    usual = check_mask(warpsift, 32, 151_936, 300).worker_bytes
    early, late = max(usual[: len(usual) // 2]), max(usual)
    sizes = f"{early / MIB:.0f}, then {late / MIB:.0f} MiB"
    yield Row("The same at 32 x 151,936, in each half of a run", sizes, "", "", "flat", late < 1.05 * early)

    tenfold = max(check_mask(warpsift, 320, 151_936, 8).worker_bytes)
    growth = tenfold / late
    yield Row(
        "The same at 320 x 151,936",
        f"{tenfold / MIB:.0f} MiB",
        "",
        f"{growth:.1f}x",
        "10x at most",
        growth <= 10,
    )


def rows(build: Path) -> Iterator[Row]:
    warpsift = build / "bin/warpsift"
    yield from against_hypothesis(warpsift)
    yield all_cores(warpsift)
    yield fuzzing(warpsift)
    yield defined_in_python(warpsift)
    yield replaying(warpsift)
    yield from memory(warpsift)
