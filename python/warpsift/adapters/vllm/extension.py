"""vLLM's compiled extensions, which hold its CUDA kernels as torch ops."""

from __future__ import annotations

import functools
from pathlib import Path

import warpsift
from warpsift.adapters._imports import NEEDS_GPU, missing
from warpsift.adapters._sources import require_built

_MOE = "_moe_C_stable_libtorch"
_EXTENSIONS = {"_C": "_C_stable_libtorch", "_C_cache_ops": "_C_stable_libtorch", "_moe_C": _MOE}


def missing_op(name: str) -> str | None:
    """Loads the extension of an op such as "_moe_C::topk_softmax". Returns None, or why it cannot run."""
    import torch
    import vllm

    namespace, _, op = name.partition("::")
    if warpsift.device() == "cpu":
        defined = hasattr(getattr(torch.ops, namespace), op)
        return None if defined and torch._C._dispatch_has_kernel_for_dispatch_key(name, "CPU") else NEEDS_GPU
    require_current(Path(vllm.__file__).parent, _EXTENSIONS[namespace])
    if reason := missing(f"vllm.{_EXTENSIONS[namespace]}"):
        return reason
    return None if hasattr(getattr(torch.ops, namespace), op) else f"this release has no op {name}"


@functools.cache
def require_current(package: Path, extension: str) -> None:
    """Compares an extension with its own sources only, because a build leaves the other one as it is."""
    sources = package.parent / "csrc"
    units = []
    for unit in (*sources.rglob("*.cu"), *sources.rglob("torch_bindings.cpp")):
        folder = next(part for part in unit.relative_to(sources).parts if part != "libtorch_stable")
        if folder not in ("cpu", "rocm") and (folder == "moe") == (extension == _MOE):
            units.append(unit)
    for built in package.glob(f"{extension}.*so"):
        require_built(built, units, sources)
