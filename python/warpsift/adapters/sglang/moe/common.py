"""What the MoE entry points share: how they reach SGLang's functions, and the parts of their contracts."""

from __future__ import annotations

import importlib
from collections.abc import Mapping
from typing import Any

import warpsift
from warpsift.adapters.sglang.contracts import for_triton

PACKAGE = "sglang.kernels.ops.moe"
EP_KERNELS = f"{PACKAGE}.ep_moe_kernels"
FLOATS = ["float32", "float16", "bfloat16"]
INDICES = ["int32", "int64"]
ATOMIC_ORDER = {
    "repeatable": "atomic adds decide the order within a bucket",
    "bucket_order": "atomic adds decide the order within a bucket",
}
_SMALL_BATCH = {"tokens": 12, "top_k": 4, "hidden": 1100, "local_experts": 8, "alignment": 16}


def function(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


def graphs(left_out: Mapping[str, str]) -> dict[str, Any]:
    """The keywords of an entry point that the engine captures in CUDA graphs."""
    if warpsift.device() == "cuda":
        return {"capturable": True, "left_out": left_out}
    return {"left_out": {**left_out, "capturable": "only a run on a GPU can capture torch's operations"}}


def triton_kernel(
    *recompiles_on: str, small: Mapping[str, int] = _SMALL_BATCH, **contract: Any
) -> dict[str, Any]:
    """The keywords of a Triton kernel that the engine captures. `small` bounds it in Triton's interpreter."""
    return for_triton({"recompiles_on": list(recompiles_on), "capturable": True, **contract}, small)
