"""SGLang's CUDA kernels that ship as source. It compiles each with nvcc at its first call."""

from __future__ import annotations

import importlib

import warpsift
from warpsift.adapters._imports import NEEDS_GPU, missing

_UTILS = "sglang.kernels.jit.utils"


def keep_off_the_hang_clock() -> None:
    """Call before importing a kernel's module, because each binds `load_jit` when it is imported."""
    if missing(_UTILS) is None:
        utils = vars(importlib.import_module(_UTILS))
        utils["load_jit"] = warpsift.compiling()(utils["load_jit"])


def missing_kernel(*modules: str) -> str | None:
    """Imports the modules that wrap a kernel. Returns None, or why the kernel cannot run."""
    return NEEDS_GPU if warpsift.device() == "cpu" else missing("tvm_ffi", *modules)
