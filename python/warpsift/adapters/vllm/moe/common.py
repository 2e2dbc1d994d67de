"""What the MoE entry points share: how they reach vLLM's functions, and the parts of their contracts."""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from typing import Any

from warpsift.adapters._imports import accepts, missing
from warpsift.adapters.vllm import extension

CUSTOM_OPS = "vllm._custom_ops"
PACKAGE = "vllm.model_executor.layers.fused_moe"
NO_EMPTY_BATCH = {"empty_batch": "the engine returns before the experts of a rank without tokens"}


def function(module: str, name: str) -> Any:
    """A function or a class of a module in vLLM's MoE package."""
    return getattr(importlib.import_module(f"{PACKAGE}.{module}"), name)


def takes(module: str, name: str, parameter: str) -> bool:
    """Whether this release's function has the parameter. False if its module cannot be imported."""
    if missing(f"{PACKAGE}.{module}"):
        return False
    return accepts(function(module, name), parameter)


def missing_op(op: str, module: str) -> str | None:
    """Returns None, or why a compiled op cannot be called through the wrapper in `module`."""
    return extension.missing_op(f"_moe_C::{op}") or missing(f"{PACKAGE}.{module}")


def triton_kernel(
    *recompiles_on: str, limits: Mapping[str, Mapping[str, int]], left_out: Mapping[str, str]
) -> dict[str, Any]:
    """Returns the `Entry` keywords for a Triton kernel that the engine captures in a graph."""
    return {"recompiles_on": list(recompiles_on), "limits": limits, "capturable": True, "left_out": left_out}
