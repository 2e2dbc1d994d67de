"""Lets torch, Triton and CUDA extensions run on the emulator. See docs/reference/emulator.md."""

from __future__ import annotations

import importlib.util
import os
import re
import sys
from pathlib import Path

from warpsift import _host
from warpsift._after_import import after_import
from warpsift._emulation import runtime

# With these, code that torch, tvm-ffi or a library's own JIT compiles has PTX that the emulator can read.
_NVCC_FLAGS = "--no-compress -lineinfo -Xptxas=-O0 -gencode=arch=compute_90a,code=compute_90a"
_ARCHITECTURES = {
    "TORCH_CUDA_ARCH_LIST": "9.0a",
    "TVM_FFI_CUDA_ARCH_LIST": "9.0a",
    "FLASHINFER_CUDA_ARCH_LIST": "9.0a",
}
# Those builds must not be served to a run on a GPU, nor the other way round.
_JIT_CACHES = (
    "TORCH_EXTENSIONS_DIR",
    "TVM_FFI_CACHE_DIR",
    "FLASHINFER_WORKSPACE_BASE",
    "SGLANG_JIT_CACHE_DIR",
)

_serves_torch = False


def serves_torch() -> bool:
    """Whether torch has the emulator as its CUDA device. If not, its tensors are on the CPU."""
    return _serves_torch


def _cuda_of_torch() -> int | None:
    """The major version of CUDA that torch was built for. Importing torch would load that runtime."""
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        return None
    version = Path(spec.origin).with_name("version.py")
    match = re.search(
        r"^cuda\b.*= *['\"](\d+)", version.read_text() if version.is_file() else "", re.MULTILINE
    )
    return int(match[1]) if match else None


def _adapt_torch() -> None:
    from warpsift._emulation import torch_device

    torch_device.install()


def _adapt_flashinfer() -> None:
    """Makes FlashInfer compile its sources, because its prebuilt modules hold only machine code."""
    if settings := sys.modules.get("flashinfer.jit.env"):
        vars(settings)["FLASHINFER_AOT_DIR"] = Path(os.devnull)


def start() -> None:
    """Loads the emulator. Call it before anything imports torch."""
    global _serves_torch
    runtime.load()
    wanted = _cuda_of_torch()
    _serves_torch = wanted in runtime.CUDA_VERSIONS
    os.environ["CUDA_VISIBLE_DEVICES"] = "0" if _serves_torch else ""
    # A torch for another CUDA asks the driver for a GPU, which the stand-in would report as a stray launch.
    if wanted is None or _serves_torch:
        runtime.load_driver()
    if _serves_torch:
        # Inductor launches through the driver.
        os.environ["TORCHDYNAMO_DISABLE"] = "1"
        after_import("torch", _adapt_torch)
        after_import("flashinfer", _adapt_flashinfer)
    os.environ.update(_ARCHITECTURES)
    os.environ["NVCC_APPEND_FLAGS"] = f"{os.environ.get('NVCC_APPEND_FLAGS', '')} {_NVCC_FLAGS}"
    for variable in _JIT_CACHES:
        usual = os.environ.get(variable) or _host.cache_folder() / variable.lower()
        os.environ[variable] = str(Path(usual) / "emulator")
