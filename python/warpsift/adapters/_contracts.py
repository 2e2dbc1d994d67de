"""Parts of contracts that several libraries share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import warpsift

FLOATS = ["float32", "float16", "bfloat16"]
INDICES = ["int32", "int64"]
ATOMIC_ORDER = {
    "repeatable": "atomic adds decide the order within a bucket",
    "bucket_order": "atomic adds decide the order within a bucket",
}


def graphs(left_out: Mapping[str, str]) -> dict[str, Any]:
    """The keywords of an entry point that the engine captures in CUDA graphs."""
    if warpsift.device() == "cuda":
        return {"capturable": True, "left_out": left_out}
    return {"left_out": {**left_out, "capturable": "only a run on a GPU can capture torch's operations"}}
