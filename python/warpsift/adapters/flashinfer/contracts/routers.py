"""The fused router of DeepSeek-V3, the only one of FlashInfer's routers that an H100 can run alone."""

from __future__ import annotations

from collections.abc import Iterator

from warpsift.adapters._contracts import FLOATS
from warpsift.adapters.flashinfer.contracts.spec import EntrySpec

_CONTRACT = {
    "arguments": ["bias", "scale"],
    "dtypes": FLOATS,
    "layouts": ["offset"],
    "scoring": "sigmoid",
    "renormalizes": "always",
    "group_score": "top_two",
    "ties": "lowest_id",
    "slot_order": "descending",
    "score_error": "relative",
    "weight_dtype": "input",
    "non_finite": "any",
    "capturable": True,
    "repeatable": True,
    "batch_invariant": True,
}
_REASONS = {
    "int64": "its bindings refuse expert ids that are not int32",
    "row_stride": "0.6.18 misreads such rows and 0.7.8 refuses them, as fused_topk_deepseek.edge_cases shows",
    "experts": "it refuses more than 384 experts without groups",
    "top_k": "it refuses a top_k over groups times kept_groups, which is 1 without groups",
}


def specs() -> Iterator[EntrySpec]:
    router = EntrySpec("fused_topk_deepseek", "", "dispatcher.route", _CONTRACT, _REASONS)
    # Its limits depend on each other. With the groups split into these two ranges, few cases are declined.
    yield _grouped(router, "grouped", groups={"min": 8, "max": 32}, experts={"max": 256})
    yield _grouped(router, "few_groups", groups={"min": 2, "max": 7}, experts={"max": 64}, top_k={"max": 4})
    limits = {"tokens": {"min": 0}, "experts": {"max": 384}, "top_k": {"max": 1}}
    ungrouped = router.but("ungrouped", {"limits": limits}, launch_with_pdl=False)
    yield ungrouped
    yield ungrouped.but("edge_cases", {"layouts": ["offset", "row_stride"]})


def _grouped(router: EntrySpec, variant: str, **limits: dict[str, int]) -> EntrySpec:
    contract = {
        "arguments": ["bias", "scale", "groups", "kept_groups"],
        "limits": {"tokens": {"min": 0}, "top_k": {"max": 8}, **limits},
    }
    reasons = {
        "experts": "it refuses over 256 experts or over 32 in a group, as most larger cases would have",
        "groups": "it refuses more than 32 groups, and its other variants have the other counts",
        "top_k": "it refuses a top_k over 8, or over groups times kept_groups",
    }
    return router.but(variant, contract, reasons)
