"""A driver for Triton that compiles kernels to PTX, and launches them on the emulator."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from ctypes import byref, c_int, c_size_t, c_uint, c_void_p
from dataclasses import dataclass
from typing import Any

import triton
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.driver import CudaDriver
from triton.runtime.errors import InterpreterError

from warpsift import _emulation
from warpsift._emulation import interpreter, runtime, triton_arguments
from warpsift._errors import Unavailable
from warpsift._host import note

_TRITON_VERSION = tuple(map(int, triton.__version__.split(".")[:2]))
# Triton needs no tensor maps for this GPU, and still has float8.
_WITHOUT_TMA = 89
# The values of cudaLaunchAttributeID, cudaFuncAttribute and cudaDeviceAttr that are used here.
_COOPERATIVE, _CLUSTER, _DEPENDENT = 2, 4, 6
_MAX_DYNAMIC_SHARED = 8
_BFLOAT16_ARITHMETIC = re.compile(rb"\b(add|sub|mul|fma|mma|min|max|neg|abs|setp)\.\S*bf16")
_PROPERTIES = {
    "max_shared_mem": 97,
    "max_num_regs": 12,
    "multiprocessor_count": 16,
    "warpSize": 10,
    "sm_clock_rate": 13,
    "mem_clock_rate": 36,
    "mem_bus_width": 37,
}


class _Attribute(ctypes.Structure):
    _fields_ = (("id", ctypes.c_int64), ("value", c_uint * 16))


class _Configuration(ctypes.Structure):
    _fields_ = (
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("shared_bytes", c_size_t),
        ("stream", c_void_p),
        ("attributes", ctypes.POINTER(_Attribute)),
        ("attribute_count", c_uint),
    )


@dataclass(frozen=True)
class _Kernel:
    handle: c_void_p
    lacks: str | None
    """An instruction of the kernel that the emulator cannot run."""
    computes_in_bfloat16: bool
    """The interpreter does that on the bits, as if they were integers."""


@functools.cache
def _load(name: str, ptx: bytes) -> _Kernel:
    cuda, module, handle = runtime.library(), c_void_p(), c_void_p()
    runtime.require(cuda.cudaLibraryLoadData(byref(module), ptx, None, None, 0, None, None, 0))
    runtime.require(cuda.cudaLibraryGetKernel(byref(handle), module, name.encode()))
    cuda.warpsift_emulator_expect_copies(handle)
    lacks = cuda.warpsift_emulator_lacks(handle)
    return _Kernel(handle, lacks.decode() if lacks else None, bool(_BFLOAT16_ARITHMETIC.search(ptx)))


class _Utilities:
    """What Triton's compiled kernels ask of a driver."""

    def load_binary(self, name: str, ptx: bytes, shared_bytes: int, device: int) -> tuple[Any, ...]:
        kernel = _load(name, ptx)
        runtime.require(
            runtime.library().cudaFuncSetAttribute(kernel.handle, _MAX_DYNAMIC_SHARED, shared_bytes)
        )
        registers, spills, most_threads = 32, 0, 1024
        loaded = kernel, kernel, registers, spills
        return loaded if _TRITON_VERSION < (3, 4) else (*loaded, most_threads)

    def get_device_properties(self, device: int) -> dict[str, int]:
        values = {name: c_int() for name in _PROPERTIES}
        for name, attribute in _PROPERTIES.items():
            runtime.library().cudaDeviceGetAttribute(byref(values[name]), attribute, 0)
        return {name: value.value for name, value in values.items()}


@contextlib.contextmanager
def _registered(host_tensors: Sequence[Any]) -> Iterator[None]:
    """Lets a launch touch the storages of CPU tensors, and nothing beside them."""
    cuda = runtime.library()
    storages = [tensor.untyped_storage() for tensor in host_tensors]
    added = [
        s for s in storages if not cuda.cudaHostRegister(c_void_p(s.data_ptr()), c_size_t(s.nbytes()), 0)
    ]
    # The emulator may have known of some already.
    cuda.cudaGetLastError()
    try:
        yield
    finally:
        for storage in added:
            cuda.cudaHostUnregister(c_void_p(storage.data_ptr()))


class _Launcher:
    """Launches one compiled kernel."""

    def __init__(self, source: Any, metadata: Any) -> None:
        self._source = source
        self._metadata = metadata
        self._arguments = triton_arguments.Arguments(source.signature.values())
        wanted = {
            _COOPERATIVE: (1,) if metadata.launch_cooperative_grid else None,
            _DEPENDENT: (1,) if getattr(metadata, "launch_pdl", False) else None,
            _CLUSTER: (metadata.num_ctas, 1, 1) if metadata.num_ctas > 1 else None,
        }
        attributes = [_Attribute(id, value) for id, value in wanted.items() if value]
        self._configuration = _Configuration(
            block=(32 * metadata.num_warps, 1, 1),
            shared_bytes=metadata.shared,
            attributes=(_Attribute * len(attributes))(*attributes),
            attribute_count=len(attributes),
        )

    def __call__(self, x: int, y: int, z: int, stream: int, kernel: _Kernel, *rest: Any) -> None:
        # Triton's metadata and its two hooks for profilers come before the kernel's arguments.
        values = rest[4:]
        if x * y * z <= 0:
            return
        if kernel.lacks:
            self._interpret((x, y, z), stream, kernel, values)
            return
        metadata, scratch = self._metadata, 0
        if metadata.global_scratch_size:
            size = x * y * z * metadata.num_ctas * metadata.global_scratch_size
            scratch = triton.runtime._allocation._allocator.get()(size, metadata.global_scratch_align, stream)
        host_tensors = self._arguments.set(values, scratch)
        self._configuration.grid = (x * metadata.num_ctas, y, z)
        self._configuration.stream = stream
        with _registered(host_tensors) if host_tensors else contextlib.nullcontext():
            launch = runtime.library().cudaLaunchKernelExC
            runtime.require(launch(byref(self._configuration), kernel.handle, self._arguments.pointers))

    def _interpret(
        self, grid: tuple[int, ...], stream: int, kernel: _Kernel, values: tuple[Any, ...]
    ) -> None:
        name, lack = self._metadata.name, f"the emulator lacks {kernel.lacks}"
        if kernel.computes_in_bfloat16:
            raise Unavailable(
                f"{name} needs a GPU: {lack}, and Triton's interpreter cannot compute in bfloat16"
            )
        _note_once(
            f"The Triton kernel {name} ran in Triton's interpreter, which sees no races and no stray reads, "
            f"because {lack}."
        )

        def launch() -> None:
            try:
                interpreter.launch(self._source.fn, grid, values)
            except InterpreterError as error:
                raise Unavailable(
                    f"{name} needs a GPU: {lack}, and Triton's interpreter fails: {error}"
                ) from None

        if runtime.is_capturing():
            runtime.record(stream, launch)
        else:
            launch()


_note_once = functools.cache(note)


class _Driver(CudaDriver):  # type: ignore[misc]
    def __init__(self) -> None:
        self.utils = _Utilities()
        self.launcher_cls = _Launcher

    def get_current_device(self) -> int:
        return 0

    def set_current_device(self, device: int) -> None:
        pass

    def get_device_capability(self, device: int = 0) -> tuple[int, int]:
        return divmod(runtime.ARCHITECTURE, 10)

    def get_current_stream(self, device: int = 0) -> int:
        return int(sys.modules["torch"]._C._cuda_getCurrentRawStream(0)) if _emulation.serves_torch() else 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cuda:0" if _emulation.serves_torch() else "cpu")


def for_the_emulator(compile: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps `triton.compile`. A kernel that the emulator cannot run is compiled again for an older GPU."""

    def compile_runnable(source: Any, target: Any = None, options: Any = None, **rest: Any) -> Any:
        if _TRITON_VERSION < (3, 3):
            raise Unavailable(
                f"the emulator needs Triton 3.3 or later, which comes with torch 2.7, and this is Triton "
                f"{triton.__version__}. Upgrade it, use a GPU, or set TRITON_INTERPRET=1."
            )
        kernel = compile(source, target, options, **rest)
        if not _load(kernel.name, kernel.kernel).lacks:
            return kernel
        # An older GPU has no clusters.
        older = {**(options or {}), "arch": f"sm{_WITHOUT_TMA}", "num_ctas": 1}
        return compile(source, GPUTarget("cuda", _WITHOUT_TMA, 32), older, **rest)

    return compile_runnable


def activate() -> None:
    """Call it right after Triton is imported."""
    backend = triton.backends.backends["nvidia"].compiler
    # Matrix products then use mma in place of wgmma.
    os.environ["DISABLE_MMA_V3"] = "1"
    backend.make_cubin = lambda self, ptx, *rest: ptx.encode()
    # The hash is part of the key in Triton's cache, where a GPU must not find PTX in place of machine code.
    usual_hash = backend.hash
    backend.hash = lambda self: f"{usual_hash(self)}-emulator"
    driver = triton.runtime.driver
    driver._default = _Driver()
    driver.set_active(driver._default)
