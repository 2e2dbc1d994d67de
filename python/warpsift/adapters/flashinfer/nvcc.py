"""Compiles the launchers in cuda/ against FlashInfer's headers, and caches the results."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from warpsift import _nvcc

SOURCES = Path(__file__).parent / "cuda"
MODEL_SOURCES = SOURCES / "model"
"""The launchers of a model's layers. Each compiles alone, and a change to one leaves the others built."""
ROUTER = "fused_topk_deepseek"
"""The one function whose kernel is not in a header, but in a file that needs tvm-ffi."""

# FlashInfer's JIT builds with fast math and without assertions. The rest is what any plugin needs.
_FLAGS = ("-std=c++17", "-use_fast_math", "-DNDEBUG", "-w", *_nvcc.FOR_THE_EMULATOR, "-Xcompiler=-fPIC")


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
        self.compile = [f"-I{folders.tvm_ffi}/include", f"-I{csrc}", f"-I{internal}", f"-I{internal}/include"]
        self.compile.append("--expt-relaxed-constexpr")
        self.link = [f"-L{folders.tvm_ffi}/lib", "-ltvm_ffi", f"-Xlinker=-rpath={folders.tvm_ffi}/lib"]


class Builder:
    """A cache of objects and plugins for one state of the headers, one compiler and one device."""

    def __init__(self, cache: Path, folders: Folders) -> None:
        abi = Path(os.environ["WARPSIFT_PREFIX"]) / "include"
        architecture = _nvcc.target()
        cccl = [folders.cccl / name for name in ("cub", "libcudacxx/include", "thrust")]
        self._flags = [*_FLAGS, architecture]
        self._includes = [f"-I{path}" for path in (SOURCES, abi, folders.include, *cccl)]
        self._router = _RouterBuild(folders)
        files = [
            *sorted(path for path in SOURCES.iterdir() if path.is_file()),
            abi / "warpsift/call.hpp",
            *sorted(path for path in (folders.include / "flashinfer").rglob("*") if path.is_file()),
            *(folder / "cub/version.cuh" for folder in cccl if (folder / "cub/version.cuh").is_file()),
            *self._router.sources,
        ]
        self._folder = cache / _nvcc.digest(
            [f"{_nvcc.version()} {_FLAGS} {architecture}".encode(), *map(Path.read_bytes, files)]
        )
        self._plugin_header = (abi / "warpsift/plugin.hpp").read_bytes()
        self._prefill_header = folders.include / "flashinfer/attention/prefill.cuh"

    def plugin(self, functions: list[str], table: str) -> Path:
        """Links `table`, a C++ source, with cuda/FUNCTION.cu for each of `functions`."""
        link = ["-shared", "-cudart=shared", *(self._router.link if ROUTER in functions else ())]
        alone = {function: self._model_object(function) for function in functions if is_model_layer(function)}
        link += map(str, alone.values())
        plugin = (
            self._folder / f"{_nvcc.digest([table.encode(), self._plugin_header, str(link).encode()])}.so"
        )
        if plugin.exists():
            return plugin
        with _nvcc.locked(self._folder):
            if not plugin.exists():
                objects = self._objects([function for function in functions if function not in alone])
                _nvcc.in_parallel(self._compile_alone, alone, alone.values())
                self._build(plugin, ".cpp", table, [*map(str, objects), *link])
        return plugin

    def _model_object(self, function: str) -> Path:
        files = _nvcc.with_headers([MODEL_SOURCES / f"{function}.cu"], [])
        return self._folder / f"{function}-{_nvcc.digest(map(Path.read_bytes, files))}.o"

    def _compile_alone(self, function: str, output: Path) -> None:
        if output.exists():
            return
        print(f"Compiling FlashInfer's {function} into {self._folder}", file=sys.stderr)
        is_newer = "bool SAME_KV_STRIDES" in self._prefill_header.read_text()
        flags = ["-c", "--expt-relaxed-constexpr", *(["-DHAS_SAME_KV_STRIDES"] if is_newer else [])]
        self._build(output, ".cu", f'#include "model/{function}.cu"\n', flags)

    def _objects(self, functions: list[str]) -> set[Path]:
        """Compiles the functions that no object holds yet. An object is named after its functions: a+b.o."""
        missing = [function for function in functions if function not in self._compiled()]
        # Launchers of one family share most of what is parsed and instantiated.
        families: dict[str, list[str]] = {}
        for function in missing:
            families.setdefault(_family(function), []).append(function)
        units = list(families.values())
        if units:
            print(f"Compiling FlashInfer's {', '.join(missing)} into {self._folder}", file=sys.stderr)
        _nvcc.in_parallel(self._compile, units)
        compiled = self._compiled()
        return {compiled[function] for function in functions}

    def _compiled(self) -> dict[str, Path]:
        return {function: path for path in self._folder.glob("*.o") for function in path.stem.split("+")}

    def _compile(self, unit: list[str]) -> None:
        source = "".join(f'#include "{function}.cu"\n' for function in unit)
        flags = ["-c", *(self._router.compile if ROUTER in unit else ())]
        self._build(self._folder / f"{'+'.join(unit)}.o", ".cu", source, flags)

    def _build(self, output: Path, suffix: str, text: str, arguments: list[str]) -> None:
        """Compiles the source `text`, which is first written to a file with this suffix."""
        source = self._folder / f"{_nvcc.digest([text.encode()])}{suffix}"
        source.write_text(text)
        _nvcc.build(output, [*self._flags, str(source), *arguments, *self._includes], "FlashInfer's headers")


def is_model_layer(function: str) -> bool:
    return (MODEL_SOURCES / f"{function}.cu").is_file()


def _family(function: str) -> str:
    text = (SOURCES / f"{function}.cu").read_text().replace("draws.cuh", "sampling.cuh")
    return next(
        (header for header in ("sampling.cuh", "ragged.cuh", "pages.cuh") if header in text), function
    )
