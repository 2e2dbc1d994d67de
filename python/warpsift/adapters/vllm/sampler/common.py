"""What the contracts of vLLM's samplers share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import warpsift
from warpsift.adapters.vllm import without_gpu

NO_OUTPUT = {"strided_output": "it takes no output tensor"}
NO_PADDING = {"padding_requests": "the engine gives it no padding rows, and it does not test for the id -1"}
NO_FP64 = {"use_fp64": "noise in float64 is an option of the server, and is off by default"}


def triton_kernel(
    left_out: Mapping[str, str],
    *,
    small: Mapping[str, int],
    cases: int = 100,
    layouts: Sequence[str] = ("row_stride", "offset", "far"),
    limits: Mapping[str, Any] | None = None,
    recompiles_on: Sequence[str] = (),
) -> dict[str, Any]:
    """The keywords that depend on where a Triton kernel runs. `small` and `cases` bound the interpreter."""
    keywords = {"layouts": list(layouts), "limits": dict(limits or {}), "left_out": dict(left_out)}
    if warpsift.device() == "cuda":
        return {**keywords, "recompiles_on": list(recompiles_on)}
    bounds = {size: {"max": most} for size, most in {"elements": 40_000, **small}.items()}
    reasons = dict.fromkeys(bounds, without_gpu.TOO_SLOW)
    if "far" in layouts:
        reasons["far"] = without_gpu.COPIES_TENSORS
    return {
        "cases": cases,
        "layouts": [layout for layout in layouts if layout != "far"],
        "limits": {**(limits or {}), **bounds},
        "left_out": {**left_out, **reasons},
    }
