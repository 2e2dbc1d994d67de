"""The emulator's stand-in for the CUDA runtime, in ctypes. See emulator/control.h."""

from __future__ import annotations

import ctypes
import functools
import itertools
import os
import traceback
from collections.abc import Callable
from ctypes import c_char_p, c_int, c_uint64, c_void_p
from pathlib import Path

from warpsift._errors import Unavailable

ARCHITECTURE = 90
CUDA_VERSIONS = (12, 13)


def _folder() -> Path:
    return Path(os.environ["WARPSIFT_PREFIX"]) / "lib/warpsift/emulator"


def path(major: int = 13) -> Path:
    """The stand-in for that version of CUDA. The one for 13 is the emulator itself."""
    file = _folder() / f"libcudart.so.{major}"
    if not file.exists():
        raise Unavailable(f"{file} is missing. Build or install warpsift again.")
    return file


@functools.cache
def library() -> ctypes.CDLL:
    """The library. It is global, so that it comes before any other copy of the runtime that torch loads."""
    loaded = ctypes.CDLL(str(path()), ctypes.RTLD_GLOBAL)
    loaded.cudaGetErrorString.restype = loaded.warpsift_emulator_lacks.restype = c_char_p
    return loaded


def load() -> None:
    """Loads the stand-in for each version of CUDA."""
    library().warpsift_emulator_present(ARCHITECTURE)
    for major in CUDA_VERSIONS:
        ctypes.CDLL(str(path(major)), ctypes.RTLD_GLOBAL)


def load_driver() -> None:
    """Loads the stand-in for the driver, which notices code that goes past the runtime."""
    ctypes.CDLL(str(_folder() / "driver/libcuda.so.1"))


def require(status: int) -> None:
    """Raises the error of a runtime call, in torch's words."""
    if status != 0:
        library().cudaGetLastError()
        raise RuntimeError(f"CUDA error: {library().cudaGetErrorString(status).decode()}")


def is_capturing() -> bool:
    """Call before doing a kernel's work on the host. If it is true, `record` the work instead."""
    status = int(library().warpsift_emulator_begin_host_work())
    if status > 0:
        require(status)
    return status < 0


_recorded: dict[int, Callable[[], object]] = {}
_ids = itertools.count()
_failure = ctypes.create_string_buffer(1000)


def _replay(id: int, discard: int) -> int | None:
    try:
        if discard:
            del _recorded[id]
        else:
            _recorded[id]()
    except Exception as error:
        text = f"a captured operation failed: {traceback.format_exception_only(error)[-1].strip()}"
        _failure.value = text.encode()[: len(_failure) - 1]
        return ctypes.addressof(_failure)
    return None


_replay_pointer = ctypes.CFUNCTYPE(c_void_p, c_uint64, c_int)(_replay)


def record(stream: int, work: Callable[[], object]) -> None:
    """Adds host work to the graph that the stream is capturing."""
    id = next(_ids)
    _recorded[id] = work
    require(library().warpsift_emulator_record_host_work(c_void_p(stream), _replay_pointer, c_uint64(id)))
