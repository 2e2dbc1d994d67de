"""Finds and runs nvcc, and caches what it builds."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import functools
import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from warpsift import _host
from warpsift._errors import Unavailable

FOR_THE_EMULATOR = ("-lineinfo", "--no-compress")
_INCLUDE = re.compile(rb'^\s*#\s*include\s*["<]([^">\n]+)[">]', re.MULTILINE)
_Result = TypeVar("_Result")


def find() -> str:
    """The path of nvcc."""
    cuda_home = os.environ.get("CUDA_HOME", "/usr/local/cuda")
    nvcc = shutil.which("nvcc") or shutil.which("nvcc", path=f"{cuda_home}/bin")
    if nvcc is None:
        raise Unavailable("CUDA sources need nvcc. Install the CUDA Toolkit, or set CUDA_HOME.")
    return nvcc


def attempt(arguments: Sequence[str]) -> subprocess.CompletedProcess[str]:
    """Runs nvcc, without the flags that a worker adds for the builds of other tools."""
    environment = {name: value for name, value in os.environ.items() if name != "NVCC_APPEND_FLAGS"}
    return subprocess.run(
        [find(), *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        env={**environment, "LC_ALL": "C"},
        check=False,
    )


def run(arguments: Sequence[str], subject: str) -> str:
    """Like `attempt`, but returns nvcc's output, and raises Unavailable if it fails."""
    done = attempt(arguments)
    if done.returncode != 0:
        raise Unavailable(f"nvcc failed on {subject}:\n{done.stdout[:3000]}")
    return done.stdout


def build(output: Path, arguments: Sequence[str], subject: str) -> None:
    """Runs nvcc to make `output`. An interrupted build leaves no output behind."""
    partial = output.with_suffix(".partial")
    run([*arguments, "-o", str(partial)], subject)
    partial.rename(output)


def in_parallel(compile: Callable[..., _Result], *arguments: Iterable[Any]) -> list[_Result]:
    """Like `map`, with a thread for each core that this process may use."""
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(compile, *arguments))


@functools.cache
def version() -> str:
    return run(["--version"], "--version")


def target(emulated: str = "90") -> str:
    """Returns the flag for PTX of the `emulated` architecture, or for machine code for this worker's GPU.

    `-arch=native` would not do, because the flags are part of the cache key and must identify the GPU.
    """
    if _host.device() == "cpu":
        return f"-gencode=arch=compute_{emulated},code=compute_{emulated}"
    driver, major, minor = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.c_int()
    for value, attribute in ((major, 75), (minor, 76)):  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_*
        if driver.cuInit(0) or driver.cuDeviceGetAttribute(ctypes.byref(value), attribute, 0):
            raise Unavailable("the CUDA driver did not give the GPU's compute capability")
    return f"-gencode=arch=compute_{major.value}{minor.value},code=sm_{major.value}{minor.value}"


def digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()[:16]


def with_headers(units: Iterable[Path], include_folders: Sequence[Path]) -> list[Path]:
    """Returns the units and every header that they reach, from beside them or from `include_folders`."""
    found = list(dict.fromkeys(unit.resolve() for unit in units))
    known = set(found)
    for file in found:
        for name in _INCLUDE.findall(file.read_bytes()):
            places = (folder / name.decode(errors="replace") for folder in (file.parent, *include_folders))
            header = next((place.resolve() for place in places if place.is_file()), None)
            if header is not None and header not in known:
                known.add(header)
                found.append(header)
    return found


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Locks a build folder. All workers of a run ask for a build at once, so one builds and the rest wait."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
