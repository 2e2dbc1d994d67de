"""vLLM's compiled extensions, which hold its CUDA kernels as torch ops."""

from __future__ import annotations

import functools
import sys
import types
from pathlib import Path

import warpsift
from warpsift.adapters import Installation
from warpsift.adapters._imports import NEEDS_GPU, missing, missing_cuda
from warpsift.adapters._sources import require_built
from warpsift.adapters.vllm import sources

_MAIN, _MOE = "_C_stable_libtorch", "_moe_C_stable_libtorch"
_EXTENSIONS = {"_C": _MAIN, "_C_cache_ops": _MAIN, "_moe_C": _MOE}
# vLLM's modules call these queries as they are imported. No entry point needs those matrix products.
_CUTLASS_QUERIES = ("cutlass_scaled_mm_supports_fp8", "cutlass_scaled_mm_supports_block_fp8")


class _StandIn(types.ModuleType):
    """Takes the place of an extension that vLLM imports for its side effects."""

    unavailable: str | None
    """The reason why its ops cannot run, or None if they were built from source."""


def prepare(library: Installation) -> None:
    """Builds the kernels from a checkout's sources, unless vLLM's own extensions can run them.

    Those extensions hold only machine code, so they need a GPU. Call this before anything imports vLLM.
    """
    import torch

    on_gpu = warpsift.device() == "cuda"
    if on_gpu and any(library.path.glob(f"{_MAIN}.*so")):
        return
    root, unavailable = sources.folder(library), missing_cuda()
    if root is None:
        unavailable = (
            f"vllm.{_MAIN} is not built" if on_gpu else f"{NEEDS_GPU}, or a checkout with its sources"
        )
    # The platform of 0.23.0 also imports _C.
    for name in (_MAIN, _MOE, "_C"):
        stand_in = sys.modules[f"vllm.{name}"] = _StandIn(f"vllm.{name}")
        stand_in.unavailable = unavailable
    if root is not None and unavailable is None:
        sources.build(library, root)
    for name in _CUTLASS_QUERIES:
        setattr(torch.ops._C, name, lambda capability: False)


def missing_op(name: str) -> str | None:
    """Loads the extension of an op such as "_moe_C::topk_softmax". Returns None, or why it cannot run."""
    import torch
    import vllm

    namespace, _, op = name.partition("::")
    module = f"vllm.{_EXTENSIONS[namespace]}"
    loaded = sys.modules.get(module)
    if not isinstance(loaded, _StandIn):
        require_current(Path(vllm.__file__).parent, _EXTENSIONS[namespace])
    elif loaded.unavailable:
        return loaded.unavailable
    if reason := missing(module):
        return reason
    return None if hasattr(getattr(torch.ops, namespace), op) else f"this release has no op {name}"


def missing_wrapped_op(name: str) -> str | None:
    """Like `missing_op`, for an op that is called through `vllm._custom_ops`."""
    return missing_op(name) or missing("vllm._custom_ops")


@functools.cache
def require_current(package: Path, extension: str) -> None:
    """Fails if an extension is older than its own sources. A build leaves the other extension untouched."""
    csrc = package.parent / "csrc"
    units = []
    for unit in (*csrc.rglob("*.cu"), *csrc.rglob("torch_bindings.cpp")):
        folder = next(part for part in unit.relative_to(csrc).parts if part != "libtorch_stable")
        if folder not in ("cpu", "rocm") and (folder == "moe") == (extension == _MOE):
            units.append(unit)
    for built in package.glob(f"{extension}.*so"):
        require_built(built, units, csrc)
