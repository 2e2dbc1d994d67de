"""What the MoE entry points share: how they reach SGLang's functions, and the parts of their contracts."""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from typing import Any

from warpsift.adapters.sglang.contracts import for_triton

PACKAGE = "sglang.kernels.ops.moe"
EP_KERNELS = f"{PACKAGE}.ep_moe_kernels"
_SMALL_BATCH = {"tokens": 12, "top_k": 4, "hidden": 1100, "local_experts": 8, "alignment": 16}


def function(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


def triton_kernel(
    *recompiles_on: str, small: Mapping[str, int] = _SMALL_BATCH, **contract: Any
) -> dict[str, Any]:
    """The keywords of a Triton kernel that the engine captures. `small` bounds it in Triton's interpreter."""
    return for_triton({"recompiles_on": list(recompiles_on), "capturable": True, **contract}, small)
