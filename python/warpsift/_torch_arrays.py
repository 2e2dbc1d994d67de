"""Passes arguments as torch tensors, without a copy."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
from typing import Any

import torch

from warpsift import _abi, _emulation, _host
from warpsift._conversion import is_integer
from warpsift._errors import Declined

_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
_CAPSULE_NAME = b"dltensor"
_FAR_ELEMENTS = 2**29

# torch copies the shape and strides at once, and later reads only the null deleter. So one struct serves
# every tensor. It is never freed, because a target may keep a tensor until the interpreter exits.
_managed = _abi.DLManagedTensor()
ctypes.pythonapi.Py_IncRef(ctypes.py_object(_managed))


@functools.cache
def _stream_at(handle: int) -> Any:
    return torch.cuda.ExternalStream(handle) if handle else torch.cuda.default_stream()


class TorchArrays:
    """Implements the `Arrays` protocol with torch."""

    library: Any = torch

    def __init__(self) -> None:
        self._on_gpu = _host.device() == "cuda"
        self._has_cuda = self._on_gpu or _emulation.serves_torch()
        caches_memory = os.environ.get("PYTORCH_NO_CUDA_MEMORY_CACHING") != "1"
        self._graph_pool = torch.cuda.MemPool() if self._on_gpu and caches_memory else None
        self._saw_far_tensor = False

    def on_stream(self, stream: int) -> contextlib.AbstractContextManager[None]:
        if not self._has_cuda:
            return contextlib.nullcontext()
        # The former stream is not restored, since asking torch for it takes longer than a small kernel runs.
        torch.cuda.set_stream(_stream_at(stream))
        if not self._on_gpu:
            # The emulator's allocator needs no help with far tensors or with graphs.
            return contextlib.nullcontext()
        if not torch.cuda.is_current_stream_capturing():
            if self._saw_far_tensor:
                # The temporaries of a call on a far tensor may fill gigabytes that other workers need.
                torch.cuda.empty_cache()
                self._saw_far_tensor = False
            return contextlib.nullcontext()
        if self._graph_pool is None:
            # Every temporary would call cudaMalloc, which a capture forbids.
            raise Declined("torch cannot be captured in a graph while its caching allocator is off")
        # torch does not know about this capture. Without a separate pool, it would give the memory of
        # temporaries, which every replay writes, to other tensors.
        pool: contextlib.AbstractContextManager[None] = torch.cuda.use_mem_pool(self._graph_pool)
        return pool

    def view(self, tensor: _abi.DLTensor) -> Any:
        on_cpu = tensor.device_type == _abi.DL_CPU or not self._has_cuda
        if not tensor.data:
            return torch.empty_like(self.placeholder(tensor), device="cpu" if on_cpu else "cuda")
        _managed.tensor = tensor
        _managed.tensor.device_type = _abi.DL_CPU if on_cpu else _abi.DL_CUDA
        view = torch.from_dlpack(_new_capsule(ctypes.addressof(_managed), _CAPSULE_NAME, None))
        self._saw_far_tensor |= view.numel() >= _FAR_ELEMENTS
        return view

    def placeholder(self, tensor: _abi.DLTensor) -> Any:
        shape, strides = tensor.shape[: tensor.ndim], tensor.strides[: tensor.ndim]
        return torch.empty_strided(shape, strides, dtype=getattr(torch, tensor.dtype_name()), device="meta")

    def array(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor) and not value.requires_grad:
            return value
        tensor = torch.as_tensor(value).detach()
        if tensor.is_floating_point() and not hasattr(value, "dtype"):
            # torch has rounded Python's floats to float32, which can turn a fraction into an integer.
            return torch.as_tensor(value, dtype=torch.float64)
        return tensor

    def copy(self, destination: Any, source: Any) -> None:
        destination.copy_(source)

    def may_inspect(self, array: Any) -> bool:
        if not array.is_cuda:
            return True
        # Most kernels return int64 indices, and a wait in each call would put a sync into every burst.
        return not ((self._on_gpu and is_integer(array.dtype)) or torch.cuda.is_current_stream_capturing())
