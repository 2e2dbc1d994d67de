"""The three top-k functions. A keyword that is True but no flag gets its value from the route."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from warpsift.adapters._contracts import FLOATS, INDICES
from warpsift.adapters.flashinfer.contracts.use import Use, left_to

_SMALL_K = {"limits": {"top_k": {"max": 2048}}}
_WHY_SMALL_K = {"top_k": "only the kernel for k up to 2,048 breaks ties or is safe in a graph"}
_UNORDERED = {
    "repeatable": "without deterministic, atomics decide the order of the indices",
    "batch_invariant": "the height of the batch chooses the kernel, and with it the ties and the order",
}
_DENSE = {"row_stride": "its bindings refuse rows that are not contiguous, except on one path of 0.7.8"}


def uses() -> Iterator[Use]:
    rules: dict[str, Any] = {"arguments": ["values"], "index_dtypes": INDICES, "layouts": ["far"]}
    plain = _selection("top_k", rules, {**_DENSE, "short_rows": "its k may not exceed the length of a row"})
    yield from _variants(plain)
    descending = {"order": "descending"}
    yield plain.but("sorted", {**descending, "repeatable": True}, sorted=True, deterministic=True)
    yield plain.but("sorted_in_torch", descending, sorted=True)

    rules = {"arguments": ["lengths"], "short_rows": "minus_one", "layouts": ["far"]}
    int32 = {"int64": "its lengths and indices are int32"}
    ragged = _selection("top_k_ragged_transform", rules, {**_DENSE, **int32})
    paged = _selection(
        "top_k_page_table_transform", {**rules, "layouts": ["row_stride", "offset", "far"]}, int32
    )
    for use in (ragged, paged):
        yield from _variants(use)
        yield _with_starts(use, "row_starts")
    # SGLang's two calls: for the rows of a prefill, and for a cache in pages.
    safe = _graph_safe(paged)
    yield _with_starts(safe, "requests", row_to_batch=True, page_table_row_starts=True)
    yield paged.but("pages", page_size=True, out_raw_indices=True)


def _selection(function: str, rules: dict[str, Any], reasons: dict[str, str]) -> Use:
    contract = {
        "dtypes": FLOATS,
        "capturable": True,
        "non_finite": "valid_token",
        "subnormals": "exact",
        **rules,
    }
    edge_cases = left_to(f"{function}.edge_cases", "offset", "empty_batch")
    return Use(function, "unsorted", "sampler.select", contract, {**_UNORDERED, **edge_cases, **reasons})


def _unaligned(use: Use) -> dict[str, Any]:
    return {"layouts": list(dict.fromkeys([*use.contract["layouts"], "offset"]))}


def _graph_safe(use: Use) -> Use:
    """It loads one element at a time, so a row may begin anywhere."""
    return use.but("graph_safe", {**_SMALL_K, **_unaligned(use)}, _WHY_SMALL_K, dsa_graph_safe=True)


def _with_starts(use: Use, variant: str, **keywords: Any) -> Use:
    return use.but(variant, {"arguments": ["lengths", "starts"], **_unaligned(use)}, **keywords)


def _variants(use: Use) -> Iterator[Use]:
    """Those that all three functions have."""
    yield use
    yield use.but("deterministic", {"repeatable": True}, deterministic=True)
    yield _graph_safe(use)
    unordered = {"batch_invariant": _UNORDERED["repeatable"], **_WHY_SMALL_K}
    for variant, tie_break, ties in (("low_ties", 1, "lowest_index"), ("high_ties", 2, "highest_index")):
        yield use.but(variant, {**_SMALL_K, "top_k_ties": ties}, unordered, tie_break=tie_break)
    # What SGLang and Megatron pass in their batch-invariant modes.
    exact = {"top_k_ties": "lowest_index", "order": "by_index", "repeatable": True, "batch_invariant": True}
    yield _graph_safe(use).but("invariant", exact, deterministic=True, tie_break=1)
    yield use.but("edge_cases", {**_unaligned(use), "empty_batch": "allowed"})
