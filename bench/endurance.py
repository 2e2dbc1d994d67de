"""Kills `fuzz`, fills its disk or runs it for long, and checks that nothing is lost or leaks.

python3 bench/endurance.py kills [--kills 200]
python3 bench/endurance.py soak [--minutes 30]
unshare --map-root-user --mount python3 bench/endurance.py full-disk

It needs the test plugin: `cmake --build build --target product broken`.
"""

import argparse
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

THREE_BUGS = "splits-ties,changes-input%5,aborts%6"
KILLS_PER_CORPUS = 5


class Trial:
    """A folder with a copy of the test plugin, whose name gives it its bugs."""

    def __init__(self, build: Path, folder: Path, bugs: str) -> None:
        self.program = build / "bin/warpsift"
        self.plugin = Path(shutil.copy(build / "tests/lib/broken.so", folder / f"{bugs}.so"))
        self.data = folder / "data"
        self.data.mkdir()

    def fuzz(self, out: str, *flags: str) -> subprocess.Popen[str]:
        command = [str(self.program), "fuzz", f"--target={self.plugin}", "--device=cpu", "--jobs=1"]
        command += [f"--corpus={self.data}/corpus", f"--out={self.data / out}", *flags]
        with (self.data.parent / "log").open("w") as log:
            return subprocess.Popen(command, stdout=log, stderr=log, text=True)

    def report(self, out: str) -> dict[str, Any]:
        file = self.data / out / "report.json"
        return json.loads(file.read_text()) if file.exists() else {"findings": []}

    def processes(self) -> Iterator[Path]:
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if bytes(self.plugin) in (process / "cmdline").read_bytes():
                    yield process

    def open_findings(self) -> set[str]:
        return {file.stem for file in self.data.glob("corpus/findings/*.json")}

    def require_whole_files(self) -> int:
        files = [file for file in self.data.rglob("*") if file.suffix in (".json", ".record")]
        for file in files:
            json.loads(file.read_text())
        return len(files)

    def empty(self) -> None:
        for item in self.data.iterdir():
            shutil.rmtree(item)


def require(holds: object, complaint: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {complaint}")


def kills(trial: Trial, count: int) -> None:
    """Kills runs at random times. Every fifth kill hits two runs, and the next run must report all saved."""
    rng = random.Random(0)
    saved: set[str] = set()
    files = recovered = while_shrinking = 0
    for number in range(1, count + 1):
        last = number % KILLS_PER_CORPUS == 0
        outs = ["one", "two"] if last else ["one"]
        runs = [trial.fuzz(out, "--time=1h", f"--seed={rng.getrandbits(32)}") for out in outs]
        time.sleep(rng.random() ** 2)
        for run in runs:
            run.kill()
            run.wait()
        deadline = time.monotonic() + 5
        while any(trial.processes()):
            require(time.monotonic() < deadline, f"a worker outlived kill {number}")
            time.sleep(0.02)

        files += trial.require_whole_files()
        now = trial.open_findings()
        unshrunk = {name for name in now if name.startswith("unshrunk-")}
        while_shrinking += bool(unshrunk)
        saved |= (now - unshrunk) | {f["id"] for out in outs for f in trial.report(out)["findings"]}
        require(saved <= now, f"kill {number} lost {saved - now}")
        if last:
            trial.fuzz("morning", "--time=1ms").wait()
            new = {f["id"] for f in trial.report("morning")["findings"] if f["status"] == "new"}
            require(saved <= new, f"after kill {number}, {saved - new} were not reported as new")
            require(trial.open_findings() == new, f"after kill {number}, a saved case was not reported")
            recovered += len(new)
            saved.clear()
            trial.empty()
    print(f"{count} kills, {while_shrinking} of which left an unshrunk case")
    print(f"{files} readings of files, all whole")
    print(f"{recovered} findings reported as new afterwards; none lost, and no worker left")


def full_disk(trial: Trial) -> None:
    """Fuzzes on ever larger file systems, and again once there is room."""
    for kib in (4, 16, 64, 256):
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={kib}k", "none", trial.data], check=True)
        try:
            exit_code = trial.fuzz("out", "--time=30s").wait()
            log = (trial.data.parent / "log").read_text()
            require(exit_code in (1, 3) and "No space left" in log, f"exit {exit_code}:\n{log}")
            require(not any(trial.data.rglob("*.warpsift-part")), "a draft was left")
            files = trial.require_whole_files()
            saved = {name for name in trial.open_findings() if not name.startswith("unshrunk-")}
            subprocess.run(["mount", "-o", "remount,size=64m", trial.data], check=True)
            trial.fuzz("out", "--time=1ms").wait()
            require(saved <= {f["id"] for f in trial.report("out")["findings"]}, "a finding was lost")
            print(f"{kib} KiB: exit {exit_code}; {files} files, all whole; {len(saved)} findings kept")
        finally:
            subprocess.run(["umount", trial.data], check=True)


def soak(trial: Trial, minutes: float) -> None:
    run = trial.fuzz("out", f"--time={minutes}m", "--timeout=1s", "--seed=0")
    supervisor = Path(f"/proc/{run.pid}")
    start = time.monotonic()
    print("minute  supervisor MiB  with workers MiB  descriptors  disk KiB", flush=True)

    def resident(process: Path) -> float:
        with suppress(OSError):
            return int((process / "statm").read_text().split()[1]) / 256
        return 0

    for tenth in range(1, 11):
        time.sleep(max(0, start + (tenth * 6 - 0.1) * minutes - time.monotonic()))
        require(run.poll() is None, "the run ended early")
        disk = int(
            subprocess.run(["du", "-sk", trial.data], capture_output=True, check=False).stdout.split()[0]
        )
        memory = f"{resident(supervisor):14.1f}  {sum(map(resident, trial.processes())):16.1f}"
        descriptors = len(list((supervisor / "fd").iterdir()))
        print(f"{tenth * minutes / 10:6.1f}  {memory}  {descriptors:11}  {disk:8}", flush=True)
    require(run.wait() == 1, "it found nothing")
    report = trial.report("out")
    print(f"{report['cases']} cases;", {f["check"]: f["count"] for f in report["findings"]}, report["errors"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trial", choices=["kills", "soak", "full-disk"])
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[1] / "build")
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--minutes", type=float, default=30)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bugs = "aborts%5,sleeps%6" if options.trial == "soak" else THREE_BUGS
        trial = Trial(options.build.resolve(), Path(folder), bugs)
        if options.trial == "kills":
            kills(trial, options.kills)
        elif options.trial == "soak":
            soak(trial, options.minutes)
        else:
            full_disk(trial)


if __name__ == "__main__":
    main()
