"""Compiles the launchers in cuda/ against FlashInfer's headers, once."""

from __future__ import annotations

import ctypes
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import warpsift

SOURCES = Path(__file__).parent / "cuda"
ROUTER = "fused_topk_deepseek"
"""The one function whose kernel is not in a header, but in a file that needs tvm-ffi."""

# FlashInfer's JIT builds with fast math and without assertions. The rest is what any plugin needs.
_FLAGS = ("-std=c++17", "-use_fast_math", "-DNDEBUG", "-w", "-lineinfo", "--no-compress", "-Xcompiler=-fPIC")
# The emulator presents the architecture of this PTX, so the launchers take the same paths as on an H100.
_PTX_ONLY = "-gencode=arch=compute_90,code=compute_90"


@dataclass(frozen=True)
class Folders:
    """What the launchers are compiled against."""

    include: Path
    csrc: Path
    cccl: Path
    tvm_ffi: Path | None

    @property
    def builds_router(self) -> bool:
        return self.tvm_ffi is not None and (self.csrc / "fused_moe/noAuxTcKernels.cu").is_file()


class _RouterBuild:
    """What the router needs besides the headers: its sources, and flags to compile and to link it."""

    def __init__(self, folders: Folders) -> None:
        csrc, internal = folders.csrc, folders.csrc / "nv_internal"
        patterns = ("fused_moe/noAuxTc*", "fused_moe/moeTopK*", "tvm_ffi_utils.h", "nv_internal/**/common/*")
        self.sources = sorted(path for pattern in patterns for path in csrc.glob(pattern) if path.is_file())
        # tvm-ffi comes first, because it needs a newer DLPack than the one that warpsift installs.
        self.compile = [f"-I{folders.tvm_ffi}/include", f"-I{csrc}", f"-I{internal}", f"-I{internal}/include"]
        self.compile.append("--expt-relaxed-constexpr")
        self.link = [f"-L{folders.tvm_ffi}/lib", "-ltvm_ffi", f"-Xlinker=-rpath={folders.tvm_ffi}/lib"]


class Builder:
    """A cache of objects and plugins for one state of the headers, one compiler and one device."""

    def __init__(self, cache: Path, folders: Folders) -> None:
        cuda_home = os.environ.get("CUDA_HOME", "/usr/local/cuda")
        nvcc = shutil.which("nvcc") or shutil.which("nvcc", path=f"{cuda_home}/bin")
        if nvcc is None:
            raise warpsift.Unavailable(
                "FlashInfer's headers need nvcc. Install the CUDA Toolkit, or set CUDA_HOME."
            )
        abi = Path(os.environ["WARPSIFT_PREFIX"]) / "include"
        architecture = _PTX_ONLY if warpsift.device() == "cpu" else _native_architecture()
        cccl = [folders.cccl / name for name in ("cub", "libcudacxx/include", "thrust")]
        self._nvcc = [nvcc, *_FLAGS, architecture]
        self._includes = [f"-I{path}" for path in (SOURCES, abi, folders.include, *cccl)]
        self._router = _RouterBuild(folders)
        version = _run([nvcc, "--version"])
        files = [
            *sorted(SOURCES.iterdir()),
            abi / "warpsift/call.hpp",
            *sorted(path for path in (folders.include / "flashinfer").rglob("*") if path.is_file()),
            *(folder / "cub/version.cuh" for folder in cccl if (folder / "cub/version.cuh").is_file()),
            *self._router.sources,
        ]
        self._folder = cache / _digest(
            [f"{version} {_FLAGS} {architecture}".encode(), *map(Path.read_bytes, files)]
        )
        self._plugin_header = (abi / "warpsift/plugin.hpp").read_bytes()

    def plugin(self, functions: list[str], table: str) -> Path:
        """Links `table`, a C++ source, with cuda/FUNCTION.cu for each of `functions`."""
        link = ["-shared", "-cudart=shared", *(self._router.link if ROUTER in functions else ())]
        plugin = self._folder / f"{_digest([table.encode(), self._plugin_header, str(link).encode()])}.so"
        if plugin.exists():
            return plugin
        self._folder.mkdir(parents=True, exist_ok=True)
        # Every worker of a run asks at once. One builds and the others wait.
        with (self._folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not plugin.exists():
                objects = self._objects(functions)
                self._build(plugin, ".cpp", table, [*map(str, objects), *link])
        return plugin

    def _objects(self, functions: list[str]) -> set[Path]:
        """Compiles what no object holds yet. An object is named for its functions, as in a+b.o."""
        missing = [function for function in functions if function not in self._compiled()]
        # Launchers of one family share most of what is parsed and instantiated.
        families: dict[str, list[str]] = {}
        for function in missing:
            families.setdefault(_family(function), []).append(function)
        units = list(families.values())
        if units:
            print(f"Compiling FlashInfer's {', '.join(missing)} into {self._folder}", file=sys.stderr)
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            list(pool.map(self._compile, units))
        compiled = self._compiled()
        return {compiled[function] for function in functions}

    def _compiled(self) -> dict[str, Path]:
        return {function: path for path in self._folder.glob("*.o") for function in path.stem.split("+")}

    def _compile(self, unit: list[str]) -> None:
        source = "".join(f'#include "{function}.cu"\n' for function in unit)
        flags = ["-c", *(self._router.compile if ROUTER in unit else ())]
        self._build(self._folder / f"{'+'.join(unit)}.o", ".cu", source, flags)

    def _build(self, output: Path, suffix: str, text: str, arguments: list[str]) -> None:
        """An interrupted build leaves no output behind."""
        source = self._folder / f"{_digest([text.encode()])}{suffix}"
        partial = source.with_suffix(".partial")
        source.write_text(text)
        _run([*self._nvcc, str(source), *arguments, *self._includes, "-o", str(partial)])
        partial.rename(output)


def _family(function: str) -> str:
    text = (SOURCES / f"{function}.cu").read_text().replace("draws.cuh", "sampling.cuh")
    return next(
        (header for header in ("sampling.cuh", "ragged.cuh", "pages.cuh") if header in text), function
    )


def _native_architecture() -> str:
    """Machine code for this worker's GPU. `-arch=native` would not tell the cache which GPU that is."""
    driver, major, minor = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.c_int()
    for value, attribute in ((major, 75), (minor, 76)):  # CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_*
        if driver.cuInit(0) or driver.cuDeviceGetAttribute(ctypes.byref(value), attribute, 0):
            raise warpsift.Unavailable("the CUDA driver did not give the GPU's compute capability")
    return f"-gencode=arch=compute_{major.value}{minor.value},code=sm_{major.value}{minor.value}"


def _digest(parts: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()[:16]


def _run(command: list[str]) -> str:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise warpsift.Unavailable(
            f"nvcc failed on FlashInfer's headers:\n{(done.stdout + done.stderr)[:3000]}"
        )
    return done.stdout
