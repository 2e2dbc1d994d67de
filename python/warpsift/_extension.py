"""Builds and loads CUDA sources that bind themselves to torch or to tvm-ffi."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import os
import re
import sys
import sysconfig
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from warpsift import _host, _nvcc
from warpsift._errors import BadTarget, Unavailable

NOT_BUILT = "is defined in none of the extension's sources"
"""The end of the error that a function raises if the sources only declare it."""

_MODULE = "warpsift_extension"
_FLAGS = ("-O2", "-w", "-Xcompiler=-fPIC", "--expt-relaxed-constexpr", *_nvcc.FOR_THE_EMULATOR)
# torch's own builds define these, and code for at::Half may not compile without them.
_TORCH_DEFINES = (
    *("__CUDA_NO_HALF_OPERATORS__", "__CUDA_NO_HALF_CONVERSIONS__", "__CUDA_NO_HALF2_OPERATORS__"),
    *("__CUDA_NO_BFLOAT16_CONVERSIONS__", "USE_CUDA", f"TORCH_EXTENSION_NAME={_MODULE}"),
)


@dataclass(frozen=True)
class _Framework:
    """What the sources are compiled against."""

    version: str
    compile: Sequence[str]
    folder: Path
    libraries: Sequence[str]


def _torch(binds_python: bool) -> _Framework:
    import torch

    root = Path(torch.__file__).parent
    folders = (root / "include", root / "include/torch/csrc/api/include", sysconfig.get_path("include"))
    flags = [*(f"-I{folder}" for folder in folders), *(f"-D{name}" for name in _TORCH_DEFINES)]
    libraries = ["c10", "c10_cuda", "torch_cpu", "torch_cuda", *(["torch_python"] if binds_python else [])]
    return _Framework(torch.__version__, flags, root / "lib", libraries)


def _tvm_ffi() -> _Framework:
    tvm_ffi = importlib.import_module("tvm_ffi")
    root = Path(str(tvm_ffi.__file__)).parent
    return _Framework(tvm_ffi.__version__, [f"-I{root}/include"], root / "lib", ["tvm_ffi"])


def _built(key: str, name: str, arguments: Sequence[str], subject: str) -> Path:
    """Returns the cached file `name` of the build `key`, and builds it first if it is missing."""
    output = _host.cache_folder() / "extensions" / key / name
    if not output.exists():
        with _nvcc.locked(output.parent):
            if not output.exists():
                print(f"Compiling {subject} into {output.parent}", file=sys.stderr)
                _nvcc.build(output, arguments, subject)
    return output


def _object(source: Path, folders: Sequence[Path], flags: Sequence[str], version: str) -> Path:
    """Compiles one source. The cache key holds contents and no paths, so checkouts share unchanged files."""
    files = _nvcc.with_headers([source], folders)
    key = _nvcc.digest([f"{_nvcc.version()} {version} {flags}".encode(), *map(Path.read_bytes, files)])
    arguments = ["-c", str(source), *(f"-I{folder}" for folder in folders), *flags]
    return _built(key, f"{source.stem}.o", arguments, str(source))


def _stubs(missing: Iterable[str]) -> str:
    """Returns C++ that defines each missing symbol as a function that throws.

    A file of bindings names the functions of a whole library, of which the sources may define only a few.
    """
    lines = ["#include <stdexcept>"]
    for number, symbol in enumerate(missing):
        lines.append(f'void missing_{number}() asm("{symbol}");')
        lines.append(f'void missing_{number}() {{ throw std::runtime_error("{symbol} {NOT_BUILT}"); }}')
    return "\n".join([*lines, ""])


def _library(objects: Sequence[Path], framework: _Framework, flags: Sequence[str]) -> Path:
    link = [
        *("-shared", "-cudart=shared", "-Xcompiler=-fPIC"),
        *(f"-L{framework.folder}", f"-Xlinker=-rpath={framework.folder}"),
        *(f"-l{name}" for name in (*framework.libraries, "cuda")),
        *(flag for flag in flags if flag.startswith(("-L", "-l")) and flag != "-lineinfo"),
    ]
    key = _nvcc.digest([str(link).encode(), *(path.parent.name.encode() for path in objects)])
    link = [*map(str, objects), *link]
    folder = _host.cache_folder() / "extensions" / key
    stubs = folder / "stubs.cpp"
    with _nvcc.locked(folder):
        if not (folder / f"{_MODULE}.so").exists():
            trial = _nvcc.attempt(
                [*link, "-Xlinker=--no-undefined,--no-demangle", "-o", str(folder / "trial")]
            )
            (folder / "trial").unlink(missing_ok=True)
            # Only C++ symbols need stubs. The others belong to Python, which is loaded already.
            stubs.write_text(
                _stubs(sorted(set(re.findall(r"undefined reference to `(_Z\w+)'", trial.stdout))))
            )
    return _built(key, f"{_MODULE}.so", [*link, str(stubs)], "the extension")


@functools.cache
def _load(library: Path, module: str | None, is_tvm_ffi: bool) -> Any:
    if is_tvm_ffi:
        return importlib.import_module("tvm_ffi").load_module(str(library))
    if module is not None:
        spec = importlib.util.spec_from_file_location(module, library)
        assert spec is not None and spec.loader is not None
        loaded = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(loaded)
        return loaded
    import torch

    torch.ops.load_library(library)
    return torch.ops


def was_used() -> bool:
    return _load.cache_info().currsize > 0


def extension(
    *sources: str | os.PathLike[str],
    include: Sequence[str | os.PathLike[str]] = (),
    flags: Sequence[str] = (),
    architecture: str = "90",
) -> Any:
    """Compiles CUDA and C++ sources for this run's device, or finds them in the cache, and loads them.

    Args:
        sources: The source files. Relative paths, here and in `include`, start at the calling file's folder.
        include: Folders of headers. A change to a header there, or beside a source, causes a rebuild.
        flags: Further flags for nvcc.
        architecture: The PTX architecture to compile for when the emulator runs the kernels. Name an older
            one to avoid instructions that the emulator lacks.

    Returns:
        The module of sources that use tvm-ffi or PYBIND11_MODULE, and otherwise `torch.ops`.
    """
    home = Path(sys._getframe(1).f_code.co_filename).parent
    units, folders = [home / source for source in sources], [home / folder for folder in include]
    if not units:
        raise BadTarget("warpsift.extension needs at least one source file")
    for path in (*units, *folders):
        if not path.exists():
            raise BadTarget(f"{path}: no such file or folder")

    import torch

    if not torch.cuda.is_available():
        raise Unavailable(f"torch {torch.__version__} has no CUDA device here, and an extension needs one")
    with _host.compiling():
        text = b"\n".join(map(Path.read_bytes, _nvcc.with_headers(units, folders))).decode(errors="replace")
        is_tvm_ffi = "TVM_FFI_DLL_EXPORT" in text
        bound = re.search(r"^\s*PYBIND11_MODULE\(\s*(\w+)", text, re.MULTILINE)
        module = bound[1].replace("TORCH_EXTENSION_NAME", _MODULE) if bound else None
        framework = _tvm_ffi() if is_tvm_ffi else _torch(binds_python=module is not None)
        standard = [] if any(flag.startswith(("-std", "--std")) for flag in flags) else ["-std=c++17"]
        every_flag = [*_FLAGS, *standard, _nvcc.target(architecture), *framework.compile, *flags]
        compile = functools.partial(_object, folders=folders, flags=every_flag, version=framework.version)
        objects = _nvcc.in_parallel(compile, units)
        return _load(_library(objects, framework, flags), module, is_tvm_ffi)
