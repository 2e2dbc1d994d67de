"""The softmax, the top-k mask and the two renormalisations."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from warpsift.adapters._contracts import FLOATS, INDICES
from warpsift.adapters.flashinfer.contracts.spec import (
    CONTIGUOUS,
    HALVES,
    SETTINGS,
    TOP_K,
    TOP_P,
    EntrySpec,
    left_to,
)

_EXACT = {"repeatable": True, "batch_invariant": True}
_ATOMICS = dict.fromkeys(_EXACT, "without is_deterministic, it adds up a long row with float atomics")
_EDGE_CASES = {"layouts": ["offset", "far"], "empty_batch": "allowed"}


def specs() -> Iterator[EntrySpec]:
    yield from _softmax()
    radix = {
        **TOP_K,
        "dtypes": FLOATS,
        "index_dtypes": INDICES,
        "empty_batch": "allowed",
    }
    yield from _variants(_filter("top_k_mask_logits", ["logits", "top_k"], {**radix, **_EXACT}, {}))

    renormalised = {"output": "probabilities"}
    top_k = _filter(
        "top_k_renorm_probs", ["probs", "top_k"], {**radix, **renormalised, "probs_sum": "any"}, _ATOMICS
    )
    converted = dict.fromkeys(
        HALVES, "the kernel takes float32, and a row that is converted no longer sums to 1"
    )
    rules = {**TOP_P, **renormalised, "top_p_ranks": "probability"}
    adjacent = {"top_p_ranks": "below 2,048 tokens its search stops at two adjacent floats, and keeps both"}
    top_p = _filter("top_p_renorm_probs", ["probs", "top_p"], rules, {**_ATOMICS, **converted, **adjacent})
    for spec in (top_k, top_p):
        yield from _variants(spec)
        yield spec.but("deterministic", _EXACT, is_deterministic=True)


def _filter(function: str, arguments: list[str], rules: dict[str, Any], reasons: dict[str, str]) -> EntrySpec:
    contract = {"arguments": arguments, "capturable": True, "non_finite": "tolerated", **rules}
    edge_cases = left_to(f"{function}.edge_cases", "offset", "far", "empty_batch")
    settings = {
        key: SETTINGS[key]
        for key, argument in (
            ("zero_top_p", "top_p"),
            ("zero_temperature", "temperature"),
            ("probs_sum", "probs"),
        )
        if argument in arguments
    }
    return EntrySpec(
        function, "per_row", "sampler.filter", contract, {**CONTIGUOUS, **settings, **edge_cases, **reasons}
    )


def _scalar(spec: EntrySpec, **keywords: Any) -> EntrySpec:
    return spec.but("scalar", {"scalars": spec.contract["arguments"][1:]}, **keywords)


def _variants(spec: EntrySpec) -> Iterator[EntrySpec]:
    yield from (spec, _scalar(spec), spec.but("edge_cases", _EDGE_CASES))


def _softmax() -> Iterator[EntrySpec]:
    rules = {
        "omissible": ["temperature"],
        "dtypes": FLOATS,
        "output": "probabilities",
        "output_dtype": "float32",
        "repeatable": True,
    }
    reasons = {"batch_invariant": "the number of rows decides whether a row is summed in slices"}
    spec = _filter("softmax", ["logits", "temperature"], rules, reasons)
    yield from (spec, _scalar(spec, enable_pdl=False))
    copied = dict.fromkeys(HALVES, "it first copies such a tensor to an aligned one of float32")
    yield spec.but("edge_cases", {**_EDGE_CASES, "dtypes": ["float32"]}, copied)
