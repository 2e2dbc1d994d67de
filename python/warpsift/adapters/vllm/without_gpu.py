"""All that the adapter changes so that vLLM's CUDA build runs without a GPU."""

from __future__ import annotations

import os
from typing import Any

import numpy
import torch
from torch import Tensor


class _ClaimsCuda(Tensor):  # type: ignore[misc]
    is_cuda = True


def as_cuda(tensor: Tensor) -> Tensor:
    """Returns a view that claims to be on CUDA, for a wrapper that asserts so before a Triton launch."""
    return tensor if tensor.is_cuda else tensor.as_subclass(_ClaimsCuda)


def _log1p(x: Any) -> Any:
    return type(x)(type(x.handle)(numpy.log1p(x.handle.data), x.handle.dtype), x.type)


def _on_the_cpu() -> Any:
    from vllm.platforms.cpu import CpuPlatform
    from vllm.platforms.interface import DeviceCapability

    # The cache writer sizes its tiles by torch's answer, and accepts float8 by the platform's.
    torch.cuda.get_device_capability = lambda device=None: (9, 0)
    CpuPlatform.get_device_capability = staticmethod(lambda device_id=0: DeviceCapability(9, 0))
    return CpuPlatform()


def prepare() -> str:
    """Call before anything else imports vLLM. Returns a note for the report."""
    import vllm.platforms

    # Left alone, vLLM asks NVML, and finds no platform or a GPU that this run does not use.
    if torch.cuda.is_available():
        from vllm.platforms.cuda import NonNvmlCudaPlatform

        vllm.platforms.current_platform = NonNvmlCudaPlatform()
        return "vLLM ran on its CUDA platform, with the emulator as its GPU."
    vllm.platforms.current_platform = _on_the_cpu()
    if os.environ.get("TRITON_INTERPRET") == "1":
        from vllm.triton_utils import tldevice

        # The rejection sampler calls it, and the interpreter has no libdevice.
        tldevice.log1p = _log1p
    return "vLLM ran on its CPU platform, told that the compute capability is 9.0."
