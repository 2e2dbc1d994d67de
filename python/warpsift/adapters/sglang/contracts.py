"""What the contracts of SGLang's Triton kernels share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import warpsift


def for_triton(contract: Mapping[str, Any], small: Mapping[str, int], cases: int = 100) -> dict[str, Any]:
    """The contract as it is on a GPU. For Triton's interpreter it is cut down to the sizes in `small`."""
    if warpsift.device() != "cpu":
        return dict(contract)
    limits, layouts = contract.get("limits", {}), contract.get("layouts", [])
    reasons = dict.fromkeys(small, "Triton's interpreter is too slow for larger cases")
    if contract.get("capturable"):
        reasons["capturable"] = "Triton's interpreter has no CUDA graphs"
    if "far" in layouts:
        reasons["far"] = "Triton's interpreter copies the whole tensor"
    return {
        **contract,
        "cases": cases,
        "capturable": False,
        "recompiles_on": [],
        "layouts": [layout for layout in layouts if layout != "far"],
        "limits": {**limits, **{size: {**limits.get(size, {}), "max": most} for size, most in small.items()}},
        "left_out": {**contract.get("left_out", {}), **reasons},
    }
