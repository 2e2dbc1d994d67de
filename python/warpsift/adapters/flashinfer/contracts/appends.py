"""The appends to a paged cache."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from warpsift.adapters._contracts import INDICES
from warpsift.adapters.flashinfer.contracts.spec import EntrySpec, left_to

_PAGES = ["batch_indices", "positions", "page_ids", "page_indptr", "last_page_lengths"]
_LAYOUTS = ["nhd", "interleaved", "block_stride", "inner_strides", "token_stride", "offset", "far"]
_SHARED = {
    "dtypes": ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"],
    "index_dtypes": INDICES,
    "padding": "dummy_block",
    "values": "any_bits",
    "capturable": True,
    "repeatable": True,
    "batch_invariant": True,
}
_REASONS = {
    "float32": "its bindings refuse a float32 cache",
    "head_size": "the kernel is compiled for these widths only",
    "padding": "it has no sentinel address that makes it skip a token",
    "reserved": "it writes every token, whichever slot it names",
    "short_addresses": "its bindings demand an address for each token",
    "cache_dtype": "it copies bits, and other functions quantise",
}


def specs() -> Iterator[EntrySpec]:
    heads = {
        "layouts": [*_LAYOUTS, "hnd", "head_stride"],
        "limits": {"head_size": {"values": [64, 128, 256, 512]}},
    }
    pair = _append("append_paged_kv_cache", ["key_cache", "value_cache", "head_major"], heads, {})
    yield from (
        pair,
        pair.but("stacked", {"arguments": ["kv_cache", "head_major", *_PAGES]}),
        _edge_cases(pair),
    )

    widths = {"layouts": _LAYOUTS, "limits": {"head_size": {"values": [512]}, "rope_size": {"values": [64]}}}
    arguments = ["latent", "rope", "latent_cache", "rope_cache"]
    reasons = {"rope_size": _REASONS["head_size"], "hnd": "its caches have no heads"}
    mla = _append("append_paged_mla_kv_cache", arguments, widths, reasons)
    yield from (mla, _edge_cases(mla))


def _append(function: str, arguments: list[str], rules: dict[str, Any], reasons: dict[str, str]) -> EntrySpec:
    edge_cases = left_to(f"{function}.edge_cases", "unaligned", "empty_batch")
    contract = {**_SHARED, "arguments": [*arguments, *_PAGES], **rules}
    return EntrySpec(function, "pair", "kv.write", contract, {**_REASONS, **edge_cases, **reasons})


def _edge_cases(spec: EntrySpec) -> EntrySpec:
    limits = {**spec.contract["limits"], "tokens": {"min": 0}}
    return spec.but("edge_cases", {"layouts": [*spec.contract["layouts"], "unaligned"], "limits": limits})
