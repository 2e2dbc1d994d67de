"""All that the adapter changes so that vLLM's CUDA build runs on the CPU."""

from __future__ import annotations

from typing import Any

import numpy
import torch
from torch import Tensor

TOO_SLOW = "Triton's interpreter is too slow for more"
"""The reason for a limit on a size that holds only without a GPU."""
COPIES_TENSORS = "Triton's interpreter copies whole tensors"
"""The reason for leaving out the layout `far` without a GPU."""
NO_BFLOAT16_CONSTANTS = "Triton's interpreter cannot make a constant of this dtype"
"""The reason for leaving out bfloat16 without a GPU, in a kernel that needs one."""


class _ClaimsCuda(Tensor):  # type: ignore[misc]
    is_cuda = True


def as_cuda(tensor: Tensor) -> Tensor:
    """The same memory, for a wrapper that asserts `is_cuda` before it launches a Triton kernel."""
    return tensor if tensor.is_cuda else tensor.as_subclass(_ClaimsCuda)


def launch_one_program(masks: Any) -> None:
    """The interpreter runs programs one by one, so only a grid of one passes the masks' grid barrier."""
    masks.num_sms = lambda device: 1
    masks.capacity = lambda key, arguments: 1


def _log1p(x: Any) -> Any:
    return type(x)(type(x.handle)(numpy.log1p(x.handle.data), x.handle.dtype), x.type)


def prepare() -> str:
    """Call before anything else imports vLLM. Returns a note for the report."""
    import vllm.platforms
    from vllm.platforms.cpu import CpuPlatform
    from vllm.platforms.interface import DeviceCapability

    # Left alone, vLLM finds no platform, or finds a GPU that this run does not use.
    vllm.platforms.current_platform = CpuPlatform()
    # The cache writer sizes its tiles by the first, and takes float8 by the second.
    torch.cuda.get_device_capability = lambda device=None: (9, 0)
    CpuPlatform.get_device_capability = staticmethod(lambda device_id=0: DeviceCapability(9, 0))
    from vllm.triton_utils import tldevice

    # The rejection sampler calls it, and the interpreter has no libdevice.
    tldevice.log1p = _log1p
    return "vLLM ran on its CPU platform, told that the compute capability is 9.0."
