"""The logits warpers, alone and chained."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from typing import Any

from torch import Tensor

from warpsift import Entry
from warpsift.adapters._contracts import FLOATS, INDICES

_WARPERS = "transformers.generation.logits_process"
# In the order in which `generate` applies them.
_CLASSES = {
    "temperature": "TemperatureLogitsWarper",
    "top_k": "TopKLogitsWarper",
    "top_p": "TopPLogitsWarper",
    "min_p": "MinPLogitsWarper",
}
_CONTRACT: dict[str, Any] = {
    "dtypes": FLOATS,
    "index_dtypes": INDICES,
    "layouts": ["row_stride", "offset", "far"],
    "non_finite": "tolerated",
    "empty_batch": "allowed",
    "capturable": True,
    "top_k_ties": "keep_all",
    "top_k_range": "any",
    "top_p_edge": "reach",
    "top_p_ties": "any_order",
    "top_p_ranks": "scaled",
    "zero_top_p": "keeps_max",
    "working_dtype": "input",
    "accumulator": "input",
}
_LEFT_OUT = {"strided_output": "it returns a new tensor"}
_CUMSUM = "on a GPU, cumsum adds a lone row in no fixed order"
_LEFT_OUT_BY_SETTING = {
    "temperature": {"zero_temperature": "the warper refuses a temperature of 0"},
    "top_k": {},
    "top_p": {"repeatable": _CUMSUM, "batch_invariant": _CUMSUM},
    "min_p": {"batch_invariant": "on a GPU, softmax adds a row in an order that depends on its address"},
}


def _warp(logits: Tensor, **settings: float) -> Tensor:
    """Applies the warper of each setting that is given."""
    warpers = importlib.import_module(_WARPERS)
    chain = warpers.LogitsProcessorList(
        getattr(warpers, name)(settings[setting]) for setting, name in _CLASSES.items() if setting in settings
    )
    return chain(None, logits)  # No warper reads `input_ids`.


def _entry(name: str, settings: list[str], **keys: Any) -> Entry:
    left_out = dict(_LEFT_OUT)
    for setting in settings:
        left_out |= _LEFT_OUT_BY_SETTING[setting]
    return Entry(
        "sampler.filter",
        _warp,
        name=name,
        arguments=settings,
        scalars=settings,
        repeatable="repeatable" not in left_out,
        batch_invariant="batch_invariant" not in left_out,
        left_out=left_out,
        **_CONTRACT,
        **keys,
    )


def entries() -> Iterator[Entry]:
    """One entry point for each warper, and one for their chain."""
    importlib.import_module(_WARPERS)
    for setting in _CLASSES:
        yield _entry(setting, [setting])
    yield _entry("chain", list(_CLASSES), omissible=list(_CLASSES))
