"""The fused router of DeepSeek-V3, which is the one that an H100 can run on its own."""

from __future__ import annotations

from collections.abc import Iterator

from warpsift.adapters.flashinfer.contracts.use import FLOATS, Use

_CONTRACT = {
    "arguments": ["bias", "groups", "kept_groups", "scale"],
    "dtypes": FLOATS,
    "layouts": ["offset"],
    "limits": {
        "tokens": {"min": 0},
        "experts": {"max": 256},
        "groups": {"min": 2, "max": 32},
        "top_k": {"max": 8},
    },
    "scoring": "sigmoid",
    "renormalizes": "always",
    "group_score": "top_two",
    "ties": "lowest_id",
    "slot_order": "descending",
    "score_error": "relative",
    # It computes in float32, but gives its weights in the dtype of the logits.
    "working_dtype": "input",
    "non_finite": "any",
    "capturable": True,
    "repeatable": True,
    "batch_invariant": True,
}
_REASONS = {
    "int64": "its bindings refuse expert ids that are not int32",
    "row_stride": "0.6.18 misreads such rows and 0.7.8 refuses them, as fused_topk_deepseek.edge_cases shows",
    "experts": "it refuses more than 256 experts in groups, and more than 384 without",
    "groups": "it refuses more than 32 groups, and fused_topk_deepseek.ungrouped has a single one",
    "top_k": "it refuses a top_k over 8, or over groups times kept_groups, which is 1 without groups",
}


def uses() -> Iterator[Use]:
    grouped = Use("fused_topk_deepseek", "grouped", "dispatcher.route", _CONTRACT, _REASONS)
    yield grouped
    limits = {"tokens": {"min": 0}, "experts": {"max": 384}, "top_k": {"max": 1}}
    reasons = {key: reason for key, reason in _REASONS.items() if key != "groups"}
    contract = {**_CONTRACT, "arguments": ["bias", "scale"], "limits": limits}
    ungrouped = Use(grouped.function, "ungrouped", grouped.op, contract, reasons, {"launch_with_pdl": False})
    yield ungrouped
    yield ungrouped.but("edge_cases", {"layouts": ["offset", "row_stride"]})
