"""What the MoE entry points share: how they reach SGLang's functions, and the parts of their contracts."""

from __future__ import annotations

import importlib
from typing import Any

PACKAGE = "sglang.kernels.ops.moe"
EP_KERNELS = f"{PACKAGE}.ep_moe_kernels"


def function(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


def triton_kernel(*recompiles_on: str, **contract: Any) -> dict[str, Any]:
    """Returns the `Entry` keywords for a Triton kernel that the engine captures in a graph."""
    return {"recompiles_on": list(recompiles_on), "capturable": True, **contract}
