"""SGLang's CUDA kernels that ship as source. It compiles each with nvcc at its first call."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

import warpsift
from warpsift.adapters._imports import missing, missing_cuda

_UTILS = "sglang.kernels.jit.utils"


def exempt_from_hang_timeout() -> None:
    """Exempts `load_jit` from the hang timeout. Call it before importing a kernel's module, which binds
    it."""
    if missing(_UTILS) is None:
        utils = vars(importlib.import_module(_UTILS))
        utils["load_jit"] = _guarded(utils["load_jit"])


def _guarded(load_jit: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps `load_jit`. A failed compilation, as with another FlashInfer's headers, raises Unavailable."""
    failures: dict[str, str] = {}

    def load(*arguments: Any, **options: Any) -> Any:
        key = repr((arguments, options))
        if key not in failures:
            try:
                with warpsift.compiling():
                    return load_jit(*arguments, **options)
            except RuntimeError as error:
                lines = str(error).splitlines() or [repr(error)]
                failures[key] = next((line for line in lines if "error:" in line), lines[0])
        raise warpsift.Unavailable(f"SGLang cannot compile {arguments[0]}: {failures[key]}")

    return load


def missing_kernel(*modules: str) -> str | None:
    """Imports the modules that wrap a kernel. Returns None, or why the kernel cannot run."""
    return missing_cuda("tvm_ffi", *modules)
