"""What the contracts of several of vLLM's families share."""

from __future__ import annotations

import importlib
from typing import Any

from warpsift.adapters._imports import accepts, has_module, missing

ROW_LAYOUTS = ["row_stride", "offset", "unaligned", "far"]
"""The layouts of a kernel that takes a row stride and assumes no alignment."""

PURE: dict[str, Any] = {"capturable": True, "repeatable": True, "batch_invariant": True}
"""The contract keys of a wrapper that only launches kernels, which treat each row independently."""

ON_THE_HOST = {"capturable": "the wrapper takes lists or arrays that are on the host"}
OWN_OUTPUTS = {"strided_output": "the wrapper allocates its outputs"}


def release_has(module: str, function: str, parameter: str | None = None) -> bool:
    """Whether this release has the function or class, with the parameter if one is given.

    A module that fails to import counts as having it, so that the entry point reports the failure.
    """
    if not has_module(module):
        return False
    if missing(module):
        return True
    found = getattr(importlib.import_module(module), function, None)
    return found is not None and (parameter is None or accepts(found, parameter))
