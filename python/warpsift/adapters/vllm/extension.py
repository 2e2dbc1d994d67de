"""vLLM's compiled extensions, which hold its CUDA kernels as torch ops."""

from __future__ import annotations

import torch

import warpsift
from warpsift.adapters._imports import NEEDS_GPU, missing

_MODULES = {
    "_C": "vllm._C_stable_libtorch",
    "_C_cache_ops": "vllm._C_stable_libtorch",
    "_moe_C": "vllm._moe_C_stable_libtorch",
}


def missing_op(name: str) -> str | None:
    """Loads the extension of an op such as "_moe_C::topk_softmax". Returns None, or why it cannot run."""
    namespace, _, op = name.partition("::")
    if warpsift.device() == "cpu":
        defined = hasattr(getattr(torch.ops, namespace), op)
        return None if defined and torch._C._dispatch_has_kernel_for_dispatch_key(name, "CPU") else NEEDS_GPU
    if reason := missing(_MODULES[namespace]):
        return reason
    return None if hasattr(getattr(torch.ops, namespace), op) else f"this release has no op {name}"
