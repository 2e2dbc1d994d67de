"""Passes arguments as NumPy arrays. They are views on the CPU, and are copied both ways on a GPU."""

from __future__ import annotations

import contextlib
import ctypes
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from warpsift import _abi, _host


class _Memory:
    """Bytes that NumPy can view but does not own."""

    def __init__(self, address: int, size: int) -> None:
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (size,),
            "data": (address, False),
        }


@functools.cache
def _dtype(name: str) -> Any:
    if not name.startswith(("bfloat", "float8")):
        return np.dtype(name)
    import ml_dtypes

    return np.dtype(getattr(ml_dtypes, name))


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call_driver(function: str, *arguments: int) -> None:
    if status := getattr(_driver(), function)(*map(ctypes.c_void_p, arguments)):
        raise RuntimeError(f"{function} returned CUDA error {status}")


class NumpyArrays:
    """Implements the `Arrays` protocol with NumPy."""

    library: Any = np

    def __init__(self) -> None:
        self._stream = 0
        self._copies: list[tuple[int, Any]] = []

    @contextlib.contextmanager
    def on_stream(self, stream: int) -> Iterator[None]:
        self._stream, self._copies = stream, []
        yield
        # Inputs are copied back too, so that the harness notices if the function changed one.
        for address, storage in self._copies:
            _call_driver("cuMemcpyHtoDAsync_v2", address, storage.ctypes.data, storage.size, stream)
        if self._copies:
            _call_driver("cuStreamSynchronize", stream)

    def view(self, tensor: _abi.DLTensor) -> Any:
        dtype = _dtype(tensor.dtype_name())
        shape = tensor.shape[: tensor.ndim]
        if 0 in shape:
            return np.empty(shape, dtype)
        strides = [stride * dtype.itemsize for stride in tensor.strides[: tensor.ndim]]
        size = dtype.itemsize + sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True))
        if tensor.device_type == _abi.DL_CPU or _host.device() == "cpu":
            storage = np.asarray(_Memory(tensor.data, size))
        else:
            storage = np.empty(size, np.uint8)
            _call_driver("cuMemcpyDtoHAsync_v2", storage.ctypes.data, tensor.data, size, self._stream)
            _call_driver("cuStreamSynchronize", self._stream)
            self._copies.append((tensor.data, storage))
        return np.ndarray(shape, dtype, storage.data, strides=strides)

    def placeholder(self, tensor: _abi.DLTensor) -> Any:
        return np.broadcast_to(np.zeros((), _dtype(tensor.dtype_name())), tensor.shape[: tensor.ndim])

    def array(self, value: Any) -> Any:
        array = np.asarray(value)
        if array.dtype == object:
            array = np.asarray(array.tolist())
        if array.dtype == object:
            return array.astype(np.float64)
        # A cast would silently turn strings and dates into numbers.
        if array.dtype.kind in "SUTMm" or array.dtype.names:
            raise TypeError(f"it must return numbers, but returned values of dtype {array.dtype}")
        return array

    def copy(self, destination: Any, source: Any) -> None:
        np.copyto(destination, source, casting="unsafe")

    def may_inspect(self, array: Any) -> bool:
        return True
