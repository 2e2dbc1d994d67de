"""All that the adapter changes so that Megatron runs where torch has no CUDA device."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor


class _Unpinned(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        return function(*args, **{key: value for key, value in (kwargs or {}).items() if key != "pin_memory"})


class _ClaimsCuda(Tensor):  # type: ignore[misc]
    is_cuda = True
    device = torch.device("cuda")


def prepare() -> str:
    """Sends what Megatron allocates on the current GPU to the CPU. Returns a note for the report."""
    torch.cuda.current_device = lambda: "cpu"
    # Some grids have a program for each multiprocessor.
    torch.cuda.get_device_properties = lambda device=None: SimpleNamespace(multi_processor_count=3)
    return "Megatron ran with the CPU as its current device, no pinned memory, and tensors that claim CUDA."


def unpinned() -> contextlib.AbstractContextManager[Any]:
    """Surrounds code that asks for pinned memory, which needs a driver."""
    return contextlib.nullcontext() if torch.cuda.is_available() else _Unpinned()


def as_cuda(tensor: Tensor) -> Tensor:
    """Returns a view that claims to be on CUDA, for a wrapper that asserts so before a Triton launch."""
    return tensor if tensor.is_cuda else tensor.as_subclass(_ClaimsCuda)
