"""The batch-invariant softmax, samplers and log-probs of 0.7.8, which have kernels of their own."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any

from warpsift.adapters._contracts import FLOATS, INDICES
from warpsift.adapters.flashinfer.contracts import samplers
from warpsift.adapters.flashinfer.contracts.spec import CONTIGUOUS, SETTINGS, TOP_K, TOP_P, EntrySpec

_SHARED = {
    "dtypes": FLOATS,
    "layouts": ["row_stride", "offset", "far"],
    "recompiles_on": ["vocab"],
    "non_finite": "tolerated",
    "empty_batch": "allowed",
    "capturable": True,
    "repeatable": True,
    "batch_invariant": True,
}
_REASONS = {
    "strided_output": CONTIGUOUS["strided_output"],
    "zero_temperature": "its manual asks for a temperature above 0",
}
# The filters compare the weights of a softmax, in which distinct logits can tie.
_FILTERS = {"top_k_ranks": "probability", "top_p_ranks": "probability", "top_p_one": "keeps_all"}
_KEYWORDS: dict[str, Any] = {"batch_invariant": True}


def specs() -> Iterator[EntrySpec]:
    softmax = {
        "arguments": ["logits", "temperature"],
        "omissible": ["temperature"],
        "output": "probabilities",
    }
    yield EntrySpec(
        "softmax", "batch_invariant", "sampler.filter", {**_SHARED, **softmax}, _REASONS, _KEYWORDS
    )
    yield from map(_sampler, samplers.samplers())
    yield from _log_probs()


def _sampler(spec: EntrySpec) -> EntrySpec:
    contract = {**spec.contract, **_SHARED}
    if "logits" in contract["arguments"]:
        contract["arguments"] = [*contract["arguments"], "temperature"]
        contract |= {**_FILTERS, "omissible": ["indices", "temperature"]}
    else:
        contract |= {"probs_sum": "any", "top_p_mass": "relative", "top_p_one": "keeps_all"}
    spec = dataclasses.replace(spec, contract=contract)
    return spec.but(samplers.variant_of(spec, "batch_invariant"), reasons=_REASONS, **_KEYWORDS)


def _log_probs() -> Iterator[EntrySpec]:
    arguments = ["logits", "temperature", "seeds", "offset", "log_probs"]
    contract = {**_SHARED, "arguments": arguments, "omissible": ["temperature"], "index_dtypes": INDICES}
    spec = EntrySpec("log_probs", "unfiltered", "sampler.sample", contract, _REASONS, _KEYWORDS)
    yield spec

    filtered = {
        **TOP_K,
        **TOP_P,
        **_FILTERS,
        "arguments": [*arguments, "top_k", "top_p"],
        "layouts": [],
        "limits": {"vocab": {"max": 512}, "elements": {"max": 1 << 14}},
    }
    repeated = "it scores one token for each row, so the adapter copies a row for each of its tokens"
    reasons = {
        **dict.fromkeys(("vocab", "elements", "row_stride", "offset", "far"), repeated),
        "zero_top_p": SETTINGS["zero_top_p"],
    }
    for order in ("joint", "top_k_first"):
        yield spec.but(order, {**filtered, "filter_order": order}, reasons, filter_apply_order=order)
