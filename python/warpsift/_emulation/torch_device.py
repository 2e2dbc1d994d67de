"""Makes the emulator torch's CUDA device.

torch's own kernels ship as machine code, which the emulator cannot run. But its device memory is host
memory, so each operation on CUDA tensors runs as the CPU's operation on views of the same bytes.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import torch

from warpsift._emulation import runtime, torch_operations

# These operations only allocate or rearrange tensors, which must stay on their device.
_WITHOUT_KERNEL = (
    *("empty", "empty_strided", "resize_", "set_", "_resize_output_", "_efficientzerotensor"),
    *("record_stream", "is_set_to", "is_pinned", "_pin_memory"),
)
# These operations have one function for all devices, which launches the device's kernel itself.
_WITH_HIDDEN_KERNEL = ("aten::copy_",)

_registrations: list[Any] = []


def _launches_kernel(qualified: str) -> bool:
    name, _, overload = qualified.partition(".")
    if not name.startswith("aten::") or name.removeprefix("aten::") in _WITHOUT_KERNEL:
        return False
    returns = torch._C._get_schema(name, overload).returns
    return not any(result.alias_info and not result.alias_info.is_write for result in returns)


def _kernel(qualified: str) -> Callable[..., Any]:
    name, _, overload = qualified.removeprefix("aten::").partition(".")

    def run(*arguments: Any, **keywords: Any) -> Any:
        operation = getattr(getattr(torch.ops.aten, name), overload or "default")
        return torch_operations.run(operation, *arguments, **keywords)

    return run


def install() -> None:
    """Call it right after torch is imported."""
    # Each tensor gets an allocation of exactly its size, so that the emulator can check every access.
    allocator = torch.cuda.memory.CUDAPluggableAllocator(
        str(runtime.path()), "warpsift_emulator_allocate", "warpsift_emulator_free"
    )
    torch.cuda.memory.change_current_allocator(allocator)
    # NVML would count the machine's real GPUs.
    torch.cuda._device_count_nvml = lambda: 1

    # Unlike a GPU, the emulator works in a fork, where torch would refuse to start it.
    torch.cuda.init()
    torch.cuda._is_in_bad_fork = lambda: False

    # These libraries need a driver.
    torch.backends.cudnn.enabled = False
    for kind in ("flash", "mem_efficient", "cudnn"):
        getattr(torch.backends.cuda, f"enable_{kind}_sdp")(False)

    aten, others = torch.library.Library("aten", "IMPL"), torch.library.Library("_", "IMPL")
    _registrations.extend((aten, others))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name in (*torch._C._dispatch_get_registrations_for_dispatch_key("CUDA"), *_WITH_HIDDEN_KERNEL):
            if _launches_kernel(name):
                aten.m.impl(name, "CUDA", _kernel(name), False)

    # A target that was written for the CPU may still call its own CPU ops and NumPy on these tensors.
    others.fallback(torch_operations.run, "CUDA")
    to_numpy = torch.Tensor.numpy
    torch.Tensor.numpy = lambda self, **keywords: to_numpy(torch_operations.on_host(self), **keywords)
