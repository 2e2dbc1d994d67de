"""Turns the values of a Triton launch into the parameters of its PTX."""

from __future__ import annotations

import ctypes
import re
import struct
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

_NUMBERS: dict[str, Any] = {
    "fp32": ctypes.c_float,
    "f32": ctypes.c_float,
    "fp64": ctypes.c_double,
}


def _kinds(kind: Any) -> Iterator[str]:
    """A tuple is passed element by element, and a tensor descriptor as its parts."""
    if isinstance(kind, tuple):
        for element in kind:
            yield from _kinds(element)
    elif descriptor := re.match(r"tensordesc<\w+\[([^]]*)]", kind):
        rank = descriptor[1].count(",") + 1
        yield from ("*", *["i64"] * 2 * rank, "i1", *["i32"] * rank, *["i64"] * rank)
    elif kind != "constexpr":
        yield kind


def _flattened(kinds: Iterable[Any], values: Iterable[Any]) -> Iterator[Any]:
    for kind, value in zip(kinds, values, strict=True):
        if isinstance(kind, tuple):
            yield from _flattened(kind, value)
        elif kind.startswith("tensordesc"):
            layout = (*value.shape, *value.strides)
            yield from (value.base, *layout, value.padding == "nan", *layout)
        elif kind != "constexpr":
            yield value


def _half_bits(kind: str, value: float) -> int:
    packed = struct.pack("e", value) if kind == "fp16" else bytes(ctypes.c_float(value))[2:]
    return int.from_bytes(packed, "little")


class Arguments:
    """The parameters of one kernel. `pointers` is what cudaLaunchKernel takes."""

    def __init__(self, signature: Iterable[Any]) -> None:
        self._signature = list(signature)
        # Every kernel ends with the addresses of two scratch buffers. The second is for a profiler.
        self._kinds = [*_kinds(tuple(self._signature)), "*", "*"]
        # A narrower integer is the first bytes of a wide one.
        self._cells = [_NUMBERS.get(kind, ctypes.c_uint64)() for kind in self._kinds]
        self.pointers = (ctypes.c_void_p * len(self._cells))(*map(ctypes.addressof, self._cells))

    def set(self, values: Sequence[Any], scratch: Any) -> list[Any]:
        """Fills the parameters, and returns the tensors that are on the CPU."""
        host_tensors = []
        flat = (*_flattened(self._signature, values), scratch, 0)
        for kind, cell, value in zip(self._kinds, self._cells, flat, strict=True):
            if kind[0] != "*":
                cell.value = _half_bits(kind, value) if kind in ("fp16", "bf16") else value
            elif value is None or isinstance(value, int):
                cell.value = value or 0
            else:
                cell.value = value.data_ptr()
                # `triton.reinterpret` wraps a tensor.
                tensor = getattr(value, "base", value)
                if getattr(tensor, "is_cpu", False):
                    host_tensors.append(tensor)
        return host_tensors
