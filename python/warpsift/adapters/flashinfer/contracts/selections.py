"""The three top-k functions.

For a keyword that takes a tensor or a size, True means that the adapter makes up a value and passes it.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from warpsift.adapters._contracts import FLOATS, INDICES
from warpsift.adapters.flashinfer.contracts.spec import EntrySpec, left_to

_SMALL_K = {"limits": {"top_k": {"max": 2048}}}
_WHY_SMALL_K = {"top_k": "only the kernel for k up to 2,048 breaks ties or is safe in a graph"}
_UNORDERED = {
    "repeatable": "without deterministic, atomics decide the order of the indices",
    "batch_invariant": "the number of rows chooses the kernel, and with it the ties and the order",
}
_DENSE = {"row_stride": "its bindings refuse rows that are not contiguous, except on one path of 0.7.8"}


def specs() -> Iterator[EntrySpec]:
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
    for spec in (ragged, paged):
        yield from _variants(spec)
        yield _with_starts(spec, "row_starts")
    # SGLang's two calls: for the rows of a prefill, and for a cache in pages.
    safe = _graph_safe(paged)
    yield _with_starts(safe, "requests", row_to_batch=True, page_table_row_starts=True)
    yield paged.but("pages", page_size=True, out_raw_indices=True)


def _selection(function: str, rules: dict[str, Any], reasons: dict[str, str]) -> EntrySpec:
    contract = {
        "dtypes": FLOATS,
        "capturable": True,
        "non_finite": "valid_token",
        "subnormals": "exact",
        **rules,
    }
    edge_cases = left_to(f"{function}.edge_cases", "offset", "empty_batch")
    return EntrySpec(
        function, "unsorted", "sampler.select", contract, {**_UNORDERED, **edge_cases, **reasons}
    )


def _unaligned(spec: EntrySpec) -> dict[str, Any]:
    return {"layouts": list(dict.fromkeys([*spec.contract["layouts"], "offset"]))}


def _graph_safe(spec: EntrySpec) -> EntrySpec:
    """The graph-safe kernel loads one element at a time, so a row may begin at any address."""
    return spec.but("graph_safe", {**_SMALL_K, **_unaligned(spec)}, _WHY_SMALL_K, dsa_graph_safe=True)


def _with_starts(spec: EntrySpec, variant: str, **keywords: Any) -> EntrySpec:
    return spec.but(variant, {"arguments": ["lengths", "starts"], **_unaligned(spec)}, **keywords)


def _variants(spec: EntrySpec) -> Iterator[EntrySpec]:
    """Yields the variants that all three functions have."""
    yield spec
    yield spec.but("deterministic", {"repeatable": True}, deterministic=True)
    yield _graph_safe(spec)
    unordered = {"batch_invariant": _UNORDERED["repeatable"], **_WHY_SMALL_K}
    for variant, tie_break, ties in (("low_ties", 1, "lowest_index"), ("high_ties", 2, "highest_index")):
        yield spec.but(variant, {**_SMALL_K, "top_k_ties": ties}, unordered, tie_break=tie_break)
    # What SGLang and Megatron pass in their batch-invariant modes.
    exact = {"top_k_ties": "lowest_index", "order": "by_index", "repeatable": True, "batch_invariant": True}
    yield _graph_safe(spec).but("invariant", exact, deterministic=True, tie_break=1)
    yield spec.but("edge_cases", {**_unaligned(spec), "empty_batch": "allowed"})
