"""An adapter's entry points, whose Triton launches are timed in three ways.

Each launch runs on the emulator with and without race detection, and in Triton's interpreter. triton_rates.py
runs this target. BENCH_TARGET names the entry points, and each timing is a JSON line in BENCH_LOG.
"""

import collections
import json
import math
import os
import signal
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import torch
import triton

import warpsift
from warpsift import _libraries
from warpsift._emulation import interpreter, runtime, triton_driver

LAUNCHES_PER_KERNEL = 8
# The interpreter takes minutes for the largest launches, and never ends one whose programs wait for others.
MOST_PROGRAMS, MOST_SECONDS, MOST_BYTES = 64, 5, 1 << 22

timed: collections.Counter[str] = collections.Counter()
usual_run, usual_launch = triton.JITFunction.run, triton_driver._Launcher.__call__
last: dict[str, Any] = {}


def give_up(*arguments: object) -> NoReturn:
    raise TimeoutError


def launch(launcher: Any, x: int, y: int, z: int, *rest: Any) -> None:
    last.update(grid=(x, y, z), values=rest[6:])
    if not last.get("dry"):
        usual_launch(launcher, x, y, z, *rest)


def run(kernel: Any, *arguments: Any, **keywords: Any) -> Any:
    """Each timing starts from the same memory, and includes what Triton does in Python for a launch."""
    name = kernel.fn.__name__
    if timed[name] >= LAUNCHES_PER_KERNEL or keywords["warmup"] or runtime.is_capturing():
        return usual_run(kernel, *arguments, **keywords)
    last["dry"] = True
    usual_run(kernel, *arguments, **keywords)
    last["dry"] = False
    storages = [value.untyped_storage() for value in last["values"] if isinstance(value, torch.Tensor)]
    if not 0 < math.prod(last["grid"]) <= MOST_PROGRAMS or sum(map(len, storages)) > MOST_BYTES:
        return usual_run(kernel, *arguments, **keywords)
    saved = [storage.clone() for storage in storages]

    def seconds(work: Callable[[], object]) -> float:
        start = time.process_time()
        try:
            work()
            return time.process_time() - start
        finally:
            for storage, copy in zip(storages, saved, strict=True):
                storage.copy_(copy)

    def emulated(races: bool) -> float:
        runtime.library().warpsift_emulator_detect_races(races)
        return min(seconds(lambda: usual_run(kernel, *arguments, **keywords)) for _ in range(3))

    line: dict[str, Any] = {"kernel": name, "without_races": emulated(False), "emulator": emulated(True)}
    timed[name] += 1
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(MOST_SECONDS)
    try:
        with warpsift.compiling():
            # The first launch also rewrites the kernel's source.
            for _ in range(2 if timed[name] == 1 else 1):
                line["interpreter"] = seconds(
                    lambda: interpreter.launch(kernel, last["grid"], last["values"])
                )
    except Exception:
        line.pop("interpreter", None)
    finally:
        signal.alarm(0)
    with Path(os.environ["BENCH_LOG"]).open("a") as log:
        print(json.dumps(line), file=log)
    return usual_run(kernel, *arguments, **keywords)


triton.JITFunction.run = run
triton_driver._Launcher.__call__ = launch  # type: ignore[method-assign, assignment]
entries, _ = _libraries.load(os.environ["BENCH_TARGET"])
assert isinstance(entries, list)
globals().update({f"entry_{number}": entry for number, entry in enumerate(entries)})
