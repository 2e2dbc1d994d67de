"""The logits warpers, alone and chained."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from typing import Any

from torch import Tensor

from warpsift import Entry

_WARPERS = "transformers.generation.logits_process"
# In the order in which `generate` applies them.
_CLASSES = {
    "temperature": "TemperatureLogitsWarper",
    "top_k": "TopKLogitsWarper",
    "top_p": "TopPLogitsWarper",
    "min_p": "MinPLogitsWarper",
}
_CONTRACT: dict[str, Any] = {
    "dtypes": ["float32", "float16", "bfloat16"],
    "layouts": ["row_stride", "offset"],
    "top_k_ties": "keep_all",
    "top_k_range": "any",
    "top_p_edge": "reach",
    "top_p_ties": "any_order",
    "top_p_ranks": "scaled",
    "zero_top_p": "keeps_max",
    "working_dtype": "input",
    "accumulator": "input",
}


def _warp(logits: Tensor, **settings: float) -> Tensor:
    """Applies the warper of each setting that is given."""
    warpers = importlib.import_module(_WARPERS)
    chain = warpers.LogitsProcessorList(
        getattr(warpers, name)(settings[setting]) for setting, name in _CLASSES.items() if setting in settings
    )
    return chain(None, logits)  # No warper reads `input_ids`.


def entries() -> Iterator[Entry]:
    """One entry point for each warper, and one for their chain."""
    importlib.import_module(_WARPERS)
    for setting in _CLASSES:
        yield Entry(
            "sampler.filter", _warp, name=setting, arguments=[setting], scalars=[setting], **_CONTRACT
        )
    every = list(_CLASSES)
    yield Entry(
        "sampler.filter", _warp, name="chain", arguments=every, scalars=every, omissible=every, **_CONTRACT
    )
