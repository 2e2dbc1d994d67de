"""The ways in which FlashInfer's functions are called, and what each promises."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

_FLOATS = ["float32", "float16", "bfloat16"]

# Its tests compare with a threshold mask, `probs >= pivot`, so a tie at either cut stays whole.
_TOP_K = {"top_k_ties": "keep_all", "top_k_range": "any"}
_TOP_P = {"top_p_ties": "keep_all", "top_p_edge": "reach"}
# Only the kernel for small k breaks ties, sorts or is safe in a graph.
_SMALL_K = {"limits": {"top_k": {"max": 2048}}}
# A generator's state is on the host, and checking for NaN waits for the device.
_FROM_A_GENERATOR = {"scalars": ["seed", "offset"], "capturable": False, "repeatable": False}


@dataclass(frozen=True)
class Use:
    """One function with one choice of its keywords: an entry point."""

    function: str
    variant: str
    op: str
    keywords: dict[str, Any]
    contract: dict[str, Any]

    @property
    def name(self) -> str:
        return f"{self.function}.{self.variant}"


def uses() -> Iterator[Use]:
    """Every entry point that some release has."""
    yield from _filters()
    yield from _selections()
    yield from _samplers()
    yield from _chains()
    yield from _appends()


def _filter(function: str, variant: str, arguments: list[str], rules: dict[str, Any], **keywords: Any) -> Use:
    scalars = arguments[1:] if variant == "scalar" else []
    contract = {"arguments": arguments, "scalars": scalars, "capturable": True, **rules}
    return Use(function, variant, "sampler.filter", keywords, contract)


def _filters() -> Iterator[Use]:
    softmax = {"output": "probabilities", "omissible": ["temperature"]}
    yield _filter("softmax", "per_row", ["logits", "temperature"], softmax)
    yield _filter("softmax", "scalar", ["logits", "temperature"], softmax, enable_pdl=False)

    mask = {**_TOP_K, "dtypes": _FLOATS, "index_dtypes": ["int32", "int64"]}
    for function, scores, rules in (
        ("top_k_mask_logits", ["logits", "top_k"], mask),
        ("top_k_renorm_probs", ["probs", "top_k"], {**mask, "output": "probabilities"}),
        ("top_p_renorm_probs", ["probs", "top_p"], {**_TOP_P, "output": "probabilities"}),
    ):
        yield _filter(function, "per_row", scores, rules)
        yield _filter(function, "scalar", scores, rules)
        if "renorm" in function:
            yield _filter(
                function, "deterministic", scores, {**rules, "repeatable": True}, is_deterministic=True
            )


def _selection(
    function: str, shared: dict[str, Any], **variants: tuple[dict[str, Any], dict[str, Any]]
) -> Iterator[Use]:
    """`variants` adds to those that all three functions have. Each is its keywords and its rules."""
    variants = {
        "unsorted": ({}, {}),
        "deterministic": ({"deterministic": True}, {"repeatable": True}),
        "graph_safe": ({"dsa_graph_safe": True}, _SMALL_K),
        "low_ties": ({"tie_break": 1}, {**_SMALL_K, "top_k_ties": "lowest_index"}),
        "high_ties": ({"tie_break": 2}, {**_SMALL_K, "top_k_ties": "highest_index"}),
        **variants,
    }
    for variant, (keywords, rules) in variants.items():
        contract = {"dtypes": _FLOATS, "capturable": True, **shared, **rules}
        yield Use(function, variant, "sampler.select", keywords, contract)


def _selections() -> Iterator[Use]:
    in_order = {**_SMALL_K, "order": "descending", "repeatable": True}
    yield from _selection(
        "top_k", {"arguments": ["values"]}, sorted=({"sorted": True, "deterministic": True}, in_order)
    )
    ragged = {"arguments": ["lengths"], "short_rows": "minus_one"}
    row_starts: tuple[dict[str, Any], dict[str, Any]] = ({"row_starts": True}, {})
    yield from _selection("top_k_ragged_transform", ragged, row_starts=row_starts)
    pages = ({"page_size": 4}, {"layouts": ["row_stride", "offset"]})
    yield from _selection("top_k_page_table_transform", ragged, row_starts=row_starts, pages=pages)


def _sampler(function: str, settings: list[str], order: str | None = None) -> Iterator[Use]:
    scores = function.rpartition("_")[2]
    rules: dict[str, Any] = {
        "omissible": ["indices"],
        "index_dtypes": ["int32", "int64"],
        "capturable": True,
        "repeatable": True,
        # Its bindings demand one setting for each input row, and from 0.7 on its manual says so too.
        "settings_per": "input_row",
        **(_TOP_K if "top_k" in settings else {}),
        **(_TOP_P if "top_p" in settings else {}),
        **({"filter_order": order} if order else {}),
    }
    if order == "joint" and scores == "logits":
        rules["top_k_ranks"] = "probability"
    # With a bound on k, "top_k_first" keeps exactly k of a large vocabulary, and all ties of a small one.
    bounded_k = {"top_k_ties": "unspecified"} if order == "top_k_first" else {}

    def use(variant: str, seed: str, more_rules: dict[str, Any], **keywords: Any) -> Use:
        contract = {"arguments": [scores, *settings, "indices", seed, "offset"], **rules, **more_rules}
        keywords = {"deterministic": True, **({"filter_apply_order": order} if order else {}), **keywords}
        return Use(function, f"{order}.{variant}" if order else variant, "sampler.sample", keywords, contract)

    yield use("per_row", "seeds", {})
    yield use("scalar", "seed", {"scalars": [*settings, "seed", "offset"], **bounded_k})
    checked = {"check_nan": True, "generator": True, **({"return_valid": True} if scores == "probs" else {})}
    yield use("nondeterministic", "seed", _FROM_A_GENERATOR, deterministic=False, **checked)
    if order == "top_k_first":
        up_to_256 = {"limits": {"top_k": {"max": 256}}, "top_k_off": "never", **bounded_k}
        yield use("top_k_max", "seed", up_to_256, top_k_max=256)


def _samplers() -> Iterator[Use]:
    yield from _sampler("sampling_from_logits", [])
    yield from _sampler("sampling_from_probs", [])
    for setting in ("top_k", "top_p", "min_p"):
        yield from _sampler(f"{setting}_sampling_from_probs", [setting])
    for scores in ("probs", "logits"):
        for order in ("joint", "top_k_first"):
            yield from _sampler(f"top_k_top_p_sampling_from_{scores}", ["top_k", "top_p"], order)


def _chains() -> Iterator[Use]:
    shared = {
        "arguments": ["draft_probs", "seed", "offset", "accepted"],
        "capturable": True,
        "repeatable": True,
    }
    for variant, keywords, rules in (
        ("tensor_seed", {"deterministic": True}, {}),
        ("scalar", {"deterministic": True}, {"scalars": ["seed", "offset"]}),
        ("nondeterministic", {"deterministic": False, "generator": True}, _FROM_A_GENERATOR),
    ):
        yield Use("chain_speculative_sampling", variant, "sampler.verify", keywords, {**shared, **rules})


def _appends() -> Iterator[Use]:
    pages = ["batch_indices", "positions", "page_ids", "page_indptr", "last_page_lengths"]
    layouts = ["nhd", "interleaved", "block_stride", "inner_strides", "token_stride", "offset"]
    rules = {
        "dtypes": ["float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"],
        "padding": "none",
        "values": "any_bits",
        "capturable": True,
    }
    for variant, caches in (("pair", ["key_cache", "value_cache"]), ("stacked", ["kv_cache"])):
        contract = {
            "arguments": [*caches, *pages, "head_major"],
            "layouts": [*layouts, "hnd", "head_stride"],
            "limits": {"head_size": {"values": [64, 128, 256, 512]}},
        }
        yield Use("append_paged_kv_cache", variant, "kv.write", {}, {**contract, **rules})
    contract = {
        "arguments": ["latent", "rope", "latent_cache", "rope_cache", *pages],
        "layouts": layouts,
        "limits": {"head_size": {"values": [512]}, "rope_size": {"values": [64]}},
    }
    yield Use("append_paged_mla_kv_cache", "pair", "kv.write", {}, {**contract, **rules})
