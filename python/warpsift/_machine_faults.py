"""Recognises the exceptions with which Python and its libraries say that the machine lacks something.

It goes by an exception's text, so it imports none of those libraries. The errors of CUDA itself are
recognised in harness/shared/cuda_errors.cpp, for plugins and Python targets alike.
"""

from __future__ import annotations

import errno
import re
import traceback

from warpsift import _emulation, _host
from warpsift._errors import Unavailable
from warpsift._extension import NOT_BUILT


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_NO_MEMORY = _any_of(r"can't allocate memory", r"std::bad_alloc", r"DefaultCPUAllocator: not enough memory")

_NOT_INSTALLED = _any_of(
    r"cannot open shared object file",
    r"not compiled with CUDA",
    r"without ATen_cuda",
    r"not linked with support for cuda",
    r"Found no NVIDIA driver",
    r"NVIDIA driver on your system is too old",
    r"No CUDA GPUs are available",
    r"Cannot access accelerator device when none is available",
    r"\b0 active drivers",
    r"libcuda\.so cannot found",
    r"CUDA_HOME environment variable is not set",
    r"Could not find nvcc",
    r"Ninja is required",
    NOT_BUILT,
)

_GPU = r"['\"`]?(cuda|gpu)"

# On a GPU these mean that the target passed a tensor of the wrong device, which is its own fault.
_NEEDS_GPU = _any_of(
    r"with arguments from the 'CPU' backend",
    r"cannot be accessed from Triton",
    r"non-CUDA DeviceType",
    r"== (\w+::)*(DeviceType::CUDA|kCUDA|kDLCUDA)",
    r"\bis_cuda\b",
    rf"\b(must|should|needs? to|ha(s|ve) to|expected\b.*\bto) (be|reside) ((an?|on|in|the) )*{_GPU}",
    rf"\b(expected|expects|requires?|needs?) (an? )?{_GPU}",
    rf"\b(is|are) not ((an?|on|in|the) )+{_GPU}",
    rf"\bonly (supports?|(supported|implemented|available|runs?|works?) (on|for|with)) (an? )?{_GPU}",
    rf"\b(only {_GPU} \w+ (is|are) supported|{_GPU}[- ]only|{_GPU} is (not available|required))",
    r"\bnot (implemented|supported|available) (on|for) (the )?['\"`]?cpu",
)

# An `assert` may have no message, so these patterns are matched against its source line.
_ASSERTS_GPU = _any_of(r"(?<!not )\b[\w.]+\.is_cuda\b", r"== ['\"]cuda", r"cuda\.is_available\(")


def causes_of(error: BaseException) -> list[BaseException]:
    """Returns the error and those that it was raised `from`, but not one that was merely being handled."""
    chain = [error]
    while (cause := chain[-1].__cause__) is not None and cause not in chain:
        chain.append(cause)
    return chain


def machine_fault_in(error: BaseException) -> str | None:
    """Says what the machine lacks, or returns None if the target is to blame."""
    return next(filter(None, map(_what_is_lacking, causes_of(error))), None)


def _what_is_lacking(error: BaseException) -> str | None:
    text = "".join(traceback.format_exception_only(error))
    code = error.errno if isinstance(error, OSError) else None
    is_allocators = isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"
    if is_allocators or code == errno.ENOMEM or _NO_MEMORY.search(text):
        return "out of memory"
    if code in (errno.ENOSPC, errno.EDQUOT):
        return "out of disk space"
    if isinstance(error, ImportError | Unavailable) or _NOT_INSTALLED.search(text):
        return "something is not installed"
    # An AttributeError about `is_cuda` comes from a value that is not a tensor, which is the target's fault.
    if _host.device() != "cpu" or _emulation.serves_torch() or isinstance(error, AttributeError):
        return None
    if _NEEDS_GPU.search(text) or _ASSERTS_GPU.search(_failed_assertion(error)):
        return "it needs a GPU, and this run is on the CPU"
    return None


def _failed_assertion(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__) if isinstance(error, AssertionError) else None
    return (frames[-1].line or "") if frames else ""
