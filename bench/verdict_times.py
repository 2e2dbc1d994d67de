"""How long a user waits for a minimised finding: of a crash, of a hang, and of a regression in vLLM.

Run it with the Python that has torch and vLLM. The row of the hang needs the build target bench-hanging.
"""

import argparse
import ctypes
import importlib.util
import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from measuring import BENCH, Row, has_gpu

PR_SET_CHILD_SUBREAPER = 36
# The planted regression: a token that was generated only once no longer gets the presence penalty.
PLANTED = ("vllm/v1/worker/gpu/sample/penalties.py", "output_bin_counts > 0", "output_bin_counts > 1")


@dataclass(frozen=True)
class Times:
    wall: float
    cpu: float

    def __str__(self) -> str:
        return f"{self.wall:.1f} s ({self.cpu:.1f} s of CPU)"


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(*command: str | Path) -> Times:
    """Times a command. This process adopts the orphaned fork server, to count its workers' CPU time."""
    libc = ctypes.CDLL(None)
    libc.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    cpu, start = children_cpu(), time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=False)
    wall = time.perf_counter() - start
    with suppress(ChildProcessError):
        while True:
            os.wait()
    libc.prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)
    return Times(wall, children_cpu() - cpu)


def time_to_finding(build: Path, check: str, *flags: str | Path, under: tuple[str, ...] = ()) -> Times:
    """Runs `check`, whose only blocking findings must be minimised ones of the given check."""
    with tempfile.TemporaryDirectory() as out:
        common = ("--python", sys.executable, "--no-config", "--out", out)
        times = timed(*under, build / "bin/warpsift", "check", *flags, *common)
        findings = json.loads(Path(out, "report.json").read_text())["findings"]
    found = {(f["check"], f.get("minimised")) for f in findings if f.get("status") != "still_failing"}
    if found != {(check, True)}:
        raise SystemExit(f"check {' '.join(map(str, flags))} found {found}, and no minimised {check} alone")
    return times


def median(runs: list[Times]) -> Times:
    return Times(statistics.median(run.wall for run in runs), statistics.median(run.cpu for run in runs))


def crash(build: Path, device: str = "cpu") -> Row:
    flags = ("--target", str(BENCH / "crashing_target.py"), "--device", device)
    turns = [
        (timed(sys.executable, "-c", "import torch"), time_to_finding(build, "crash", *flags))
        for _ in range(3)
    ]
    imported, found = median([turn[0] for turn in turns]), median([turn[1] for turn in turns])
    ratio = found.wall / imported.wall
    return Row(
        f"A torch target that crashes, to its minimised finding, on {device}",
        str(found),
        f"`import torch`: {imported}",
        f"{ratio:.1f}x",
        "3x at most",
        ratio <= 3,
    )


def hang(build: Path, device: str = "cuda") -> Row:
    """Without a GPU the launcher hangs instead of the kernel, under a GPU's default timeout."""
    flags = ("--target", str(build / "bench/bench-hanging.so"), "--device", device)
    if device == "cuda":
        what, times = "A GPU kernel", time_to_finding(build, "hang", *flags)
    else:
        on_host = ("env", "HANG_ON_HOST=1")
        what, times = "A launcher", time_to_finding(build, "hang", *flags, "--timeout=10s", under=on_host)
    measure = f"{what} that hangs on one case in five, to its minimised finding"
    return Row(measure, str(times), "", "", "60 s", times.wall <= 60)


def planted_checkouts(work: Path, sources: Path | None) -> tuple[Path, Path]:
    """Makes two copies of the installed vLLM. They are kept, since a checkout's caches depend on its path."""
    base, change = work / "base", work / "change"
    if not base.exists():
        spec = importlib.util.find_spec("vllm")
        assert spec is not None and spec.origin is not None, "vLLM is not installed"
        shutil.copytree(Path(spec.origin).parent, work / "partial/vllm", dirs_exist_ok=True)
        (work / "partial").rename(base)
    if sources is not None and not (base / "csrc").exists():
        shutil.copytree(sources, base / "csrc")
    shutil.rmtree(change, ignore_errors=True)
    shutil.copytree(base, change, copy_function=os.link)
    file, right, wrong = PLANTED
    (change / file).unlink()
    (change / file).write_text((base / file).read_text().replace(right, wrong))
    return base, change


def gate(build: Path, work: Path | None = None, sources: Path | None = None) -> Row:
    """Times the second of two runs of the gate. The first warms the caches."""
    base, change = planted_checkouts((work or build / "bench/vllm").resolve(), sources)
    flags = (f"--target=vllm@{change}", f"--baseline=vllm@{base}", "--device=cpu")
    two_cores = ("taskset", "--cpu-list", ",".join(map(str, sorted(os.sched_getaffinity(0))[:2])))
    times = [time_to_finding(build, "oracle", *flags, under=two_cores) for _ in range(2)][-1]
    scope = "The whole vLLM gate" if (base / "csrc").exists() else "The vLLM gate without its CUDA sources"
    return Row(f"{scope}, on two cores, with one regression", str(times), "", "", "120 s", times.wall <= 120)


def rows(build: Path) -> Iterator[Row]:
    yield crash(build)
    if has_gpu(build):
        yield hang(build)
    yield gate(build)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("row", choices=["crash", "hang", "gate"])
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cpu", help="for a crash or a hang")
    parser.add_argument("--build", type=Path, default=BENCH.parent / "build")
    parser.add_argument("--work", type=Path, help="a folder for the gate's two copies of vLLM")
    parser.add_argument("--vllm-sources", type=Path, help="the csrc/ folder of the installed vLLM's release")
    options = parser.parse_args()
    if options.row == "gate":
        row = gate(options.build, options.work, options.vllm_sources)
    else:
        row = (crash if options.row == "crash" else hang)(options.build, options.device)
    print(row.markdown())


if __name__ == "__main__":
    main()
