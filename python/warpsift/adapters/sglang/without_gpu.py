"""All that the adapter changes so that SGLang's Triton and torch code runs where torch has no CUDA device."""

from __future__ import annotations

import os
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor


class _Host(str):
    """The device "cpu", which claims to be of type "cuda"."""

    type = "cuda"


class _ClaimsCuda(Tensor):  # type: ignore[misc]
    is_cuda = True
    device = _Host("cpu")


def prepare() -> str:
    """Call before anything imports SGLang. Returns a note for the report."""
    # Inductor cannot compile a function that launches an interpreted Triton kernel.
    os.environ["TORCHDYNAMO_DISABLE"] = "1"
    # Some grids have a program for each multiprocessor.
    torch.cuda.get_device_properties = lambda device=None: SimpleNamespace(
        multi_processor_count=3, max_threads_per_multi_processor=2048
    )
    # The chain verifier keeps scratch memory for each stream, and makes none during a capture.
    torch._C._cuda_getCurrentRawStream = lambda index: 0
    torch.cuda.is_current_stream_capturing = lambda: False
    import msgspec
    from sglang.srt.platforms import current_platform

    # The MLA writer falls back on torch where the platform has no Triton.
    capabilities = current_platform.capabilities
    current_platform.capabilities = msgspec.structs.replace(capabilities, supports_triton=True)
    return "SGLang ran without torch.compile, on tensors that claim to be on a GPU of 3 multiprocessors."


def as_cuda(tensor: Tensor) -> Tensor:
    """Returns a view that claims to be on CUDA, for a wrapper that tests that before a Triton launch."""
    return tensor if tensor.is_cuda else tensor.as_subclass(_ClaimsCuda)


def launch_on_the_host(module: Any, name: str) -> None:
    """Makes a wrapper that the module imported take its Triton branch, though its tensors are on the CPU."""
    wrapper = getattr(module, name)

    def launch(*tensors: Tensor) -> Tensor:
        return wrapper(*map(as_cuda, tensors))

    if not torch.cuda.is_available():
        setattr(module, name, launch)
