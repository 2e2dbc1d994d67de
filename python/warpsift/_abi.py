"""The target ABI of include/warpsift/target.h, declared in ctypes."""

from __future__ import annotations

import ctypes
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int32, c_int64, c_size_t, c_uint8, c_uint16, c_void_p

OK, DECLINED, ERROR, UNAVAILABLE = range(4)
INPUT, OUTPUT, IN_OUT = range(3)
DL_CPU, DL_CUDA = 1, 2
DL_INT, DL_UINT, DL_FLOAT, DL_BFLOAT = 0, 1, 2, 4
_FLOAT8_NAMES = {10: "float8_e4m3fn", 12: "float8_e5m2"}


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )

    def is_scalar(self) -> bool:
        """Whether the tensor is a single 64-bit number in host memory."""
        return bool(self.ndim == 0 and self.device_type == DL_CPU and self.bits == 64)

    def scalar(self) -> int | float:
        """The value of a scalar."""
        return (c_int64 if self.code == DL_INT else ctypes.c_double).from_address(self.data).value

    def dtype_name(self) -> str:
        """The name that NumPy and torch share, such as "float16"."""
        if self.code in _FLOAT8_NAMES:
            return _FLOAT8_NAMES[self.code]
        kind = {DL_INT: "int", DL_UINT: "uint", DL_FLOAT: "float", DL_BFLOAT: "bfloat"}[self.code]
        return f"{kind}{self.bits}"


class DLManagedTensor(ctypes.Structure):
    _fields_ = (("tensor", DLTensor), ("manager", c_void_p), ("deleter", c_void_p))


class Argument(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("role", c_int32), ("tensor", DLTensor))


class Call(ctypes.Structure):
    _fields_ = (
        ("verb", c_char_p),
        ("arguments", POINTER(Argument)),
        ("argument_count", c_size_t),
        ("stream", c_void_p),
        ("message", c_void_p),
        ("message_size", c_size_t),
    )


Describe = CFUNCTYPE(c_void_p)
Create = CFUNCTYPE(c_void_p, c_char_p, c_void_p, c_size_t)
Invoke = CFUNCTYPE(c_int32, c_void_p, POINTER(Call))
Destroy = CFUNCTYPE(None, c_void_p)


class Target(ctypes.Structure):
    _fields_ = (("describe", Describe), ("create", Create), ("call", Invoke), ("destroy", Destroy))
