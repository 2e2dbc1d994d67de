"""The samplers, and the verifier of a chain of drafts."""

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

_SHARED = {"index_dtypes": INDICES, "capturable": True, "repeatable": True, "non_finite": "valid_token"}
_BY_PLACE = {"batch_invariant": "a row's place in the batch chooses its random numbers"}
_FROM_A_GENERATOR = {"scalars": ["seed", "offset"], "capturable": False, "repeatable": False}
_WHY_FROM_A_GENERATOR = {
    "capturable": "a generator keeps its state on the host",
    "repeatable": "deterministic=False gives up that promise",
}


def specs() -> Iterator[EntrySpec]:
    for spec in samplers():
        yield from _variants(spec)
    yield from _chains()


def samplers() -> Iterator[EntrySpec]:
    """Yields each sampler, in each order of its filters, with all its settings and seeds as tensors."""
    yield _sampler("sampling_from_logits", [])
    yield _sampler("sampling_from_probs", [])
    for setting in ("top_k", "top_p", "min_p"):
        yield _sampler(f"{setting}_sampling_from_probs", [setting])
    for scores in ("probs", "logits"):
        for order in ("joint", "top_k_first"):
            yield _sampler(f"top_k_top_p_sampling_from_{scores}", ["top_k", "top_p"], order)


def variant_of(spec: EntrySpec, name: str) -> str:
    """The name of a sampler's variant, which begins with the order of its filters if it has two."""
    return ".".join(filter(None, (spec.keywords.get("filter_apply_order"), name)))


def _sampler(function: str, settings: list[str], order: str | None = None) -> EntrySpec:
    scores = function.rpartition("_")[2]
    contract: dict[str, Any] = {
        **_SHARED,
        "arguments": [scores, *settings, "indices", "seeds", "offset"],
        "omissible": ["indices"],
        # Its bindings demand one setting for each input row, and from 0.7 on its manual says so too.
        "settings_per": "input_row",
        **(TOP_K if "top_k" in settings else {}),
        **(TOP_P if "top_p" in settings else {}),
        **({"filter_order": order} if order else {}),
    }
    shown_by = f"{function}.edge_cases"
    if order:
        shown_by = "top_k_top_p_sampling_from_probs.joint.edge_cases"
    if order == "top_k_first":
        shown_by = "top_p_sampling_from_probs.edge_cases"
    reasons = {
        **_BY_PLACE,
        **left_to(shown_by, "offset", "far", "empty_batch"),
        **dict.fromkeys(HALVES, "its manual asks for float32"),
        "row_stride": CONTIGUOUS["row_stride"],
        **({"zero_top_p": SETTINGS["zero_top_p"]} if "top_p" in settings else {}),
        **({"probs_sum": SETTINGS["probs_sum"]} if scores == "probs" else {}),
    }
    if function == "sampling_from_logits":
        contract["dtypes"] = FLOATS
    if settings == ["min_p"] or (order, scores) == ("top_k_first", "probs"):
        contract["probs_sum"] = "any"
    if order:
        # Top-p compares the results of a softmax or a renormalisation, except in the joint sampler of probs.
        contract["top_p_ranks"] = "input" if (order, scores) == ("joint", "probs") else "probability"
    if (order, scores) == ("joint", "logits"):
        # torch's softmax runs first, and takes any layout.
        contract |= {"top_k_ranks": "probability", "layouts": ["row_stride", "offset"]}
    keywords = {"deterministic": True, **({"filter_apply_order": order} if order else {})}
    return EntrySpec(function, "", "sampler.sample", contract, reasons, keywords)


def _variants(spec: EntrySpec) -> Iterator[EntrySpec]:
    scores, *settings = spec.contract["arguments"][:-3]
    order = spec.keywords.get("filter_apply_order")
    yield spec.but(variant_of(spec, "per_row"))

    spec = spec.but("", {"arguments": [scores, *settings, "indices", "seed", "offset"]})
    # With a bound on k, "top_k_first" keeps exactly k of a large vocabulary, and all ties of a small one.
    bounded_k = {"top_k_ties": "unspecified"} if order == "top_k_first" else {}
    scalar = spec.but(variant_of(spec, "scalar"), {"scalars": [*settings, "seed", "offset"], **bounded_k})
    yield scalar

    yield spec.but(
        variant_of(spec, "nondeterministic"),
        {**_FROM_A_GENERATOR, "non_finite": "masks"},
        {**_WHY_FROM_A_GENERATOR, "non_finite": "check_nan raises on a NaN, as it should"},
        deterministic=False,
        check_nan=True,
        generator=True,
        **({"return_valid": True} if scores == "probs" else {}),
    )
    if order == "top_k_first":
        up_to_256 = {"limits": {"top_k": {"max": 256}}, "top_k_off": "never", **bounded_k}
        promised = dict.fromkeys(("top_k", "top_k_off"), "top_k_max promises that no row's k is over 256")
        yield spec.but(variant_of(spec, "top_k_max"), up_to_256, promised, top_k_max=256)
    elif not order or scores == "probs":
        edge_cases = {"layouts": ["offset", "far"], "empty_batch": "allowed", "dtypes": ["float32"]}
        copied = dict.fromkeys(HALVES, "it first copies such a tensor to an aligned one of float32")
        yield scalar.but(variant_of(spec, "edge_cases"), edge_cases, copied)


def _chains() -> Iterator[EntrySpec]:
    function = "chain_speculative_sampling"
    contract = {
        **_SHARED,
        "arguments": ["draft_probs", "seed", "offset", "accepted"],
        "non_finite": "tolerated",
    }
    reasons = {
        **_BY_PLACE,
        **left_to(f"{function}.edge_cases", "offset", "empty_batch"),
        **dict.fromkeys(HALVES, "the kernel takes float32, and a row that is converted no longer sums to 1"),
        "row_stride": CONTIGUOUS["row_stride"],
        "non_finite": "the token of a row without mass comes from shared memory that nothing has set",
        "early_stop": "it takes every draft for a token, and has no mark for the end of a chain",
    }
    spec = EntrySpec(function, "tensor_seed", "sampler.verify", contract, reasons, {"deterministic": True})
    yield spec
    yield spec.but("scalar", {"scalars": ["seed", "offset"]})
    yield spec.but(
        "nondeterministic", _FROM_A_GENERATOR, _WHY_FROM_A_GENERATOR, deterministic=False, generator=True
    )
    yield spec.but("edge_cases", {"layouts": ["offset"], "empty_batch": "allowed"})
