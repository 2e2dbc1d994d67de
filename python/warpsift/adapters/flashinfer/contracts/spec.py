"""The description of one entry point, and the contract keys and reasons that several functions share."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

HALVES = ("float16", "bfloat16")

# FlashInfer's tests compare with a threshold mask, `probs >= pivot`, so all ties at a cut are kept.
TOP_K = {"top_k_ties": "keep_all", "top_k_range": "any", "top_k_ranks": "input"}
TOP_P = {"top_p_ties": "keep_all", "top_p_edge": "reach", "top_p_ranks": "input"}

CONTIGUOUS = {
    "row_stride": "its bindings refuse rows that are not contiguous",
    "strided_output": "it allocates its own output, which is contiguous",
}
SETTINGS = {
    "zero_top_p": "its manual asks for a top_p above 0",
    "zero_temperature": "a temperature of 0 does not mean greedy there, and engines replace it first",
    "probs_sum": "it assumes that a row sums to 1",
}


def left_to(entry: str, *keys: str) -> dict[str, str]:
    """Returns `left_out` reasons for inputs on which every variant of a function fails, in every release.

    Only `entry` gets those inputs, so that each defect is found once. The other variants stay clean, and
    their workers do not die of a misaligned load every few cases.
    """
    return dict.fromkeys(keys, f"the kernel fails on it in 0.6.18 and 0.7.8, which {entry} shows")


@dataclasses.dataclass(frozen=True)
class EntrySpec:
    """One entry point: a function of FlashInfer, with one choice of its keywords, and its contract."""

    function: str
    variant: str
    op: str
    contract: Mapping[str, Any]
    left_out: Mapping[str, str]
    """The reason for each untested feature. Variants share it, so it may name features that are tested."""
    keywords: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.function}.{self.variant}"

    def but(
        self,
        variant: str,
        contract: Mapping[str, Any] | None = None,
        reasons: Mapping[str, str] | None = None,
        **keywords: Any,
    ) -> EntrySpec:
        """Returns another variant, with further contract keys, reasons and keywords."""
        return dataclasses.replace(
            self,
            variant=variant,
            contract={**self.contract, **(contract or {})},
            left_out={**self.left_out, **(reasons or {})},
            keywords={**self.keywords, **keywords},
        )
