"""An entry point before either route has bound it, and the reasons that several families share."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

HALVES = ("float16", "bfloat16")

# Its tests compare with a threshold mask, `probs >= pivot`, so a tie at either cut stays whole.
TOP_K = {"top_k_ties": "keep_all", "top_k_range": "any", "top_k_ranks": "input"}
TOP_P = {"top_p_ties": "keep_all", "top_p_edge": "reach", "top_p_ranks": "input"}

CONTIGUOUS = {
    "row_stride": "its bindings refuse rows that are not contiguous",
    "strided_output": "it allocates its own output, which is contiguous",
}
SETTINGS = {
    "zero_top_p": "its manual asks for a top_p above 0",
    "zero_temperature": "a temperature of 0 does not mean greedy there, and engines replace it first",
    "probs_sum": "it takes a row to sum to 1",
}


def left_to(entry: str, *keys: str) -> dict[str, str]:
    """Reasons for inputs on which every variant of a function fails, in every tested release.

    One entry point has them, so that each defect is found once. The others stay clean, and do not lose their
    process to a misaligned load in every few cases.
    """
    return dict.fromkeys(keys, f"the kernel fails on it in 0.6.18 and 0.7.8, which {entry} shows")


@dataclasses.dataclass(frozen=True)
class Use:
    """One function with one choice of its keywords: an entry point."""

    function: str
    variant: str
    op: str
    contract: Mapping[str, Any]
    left_out: Mapping[str, str]
    """Why each thing is left out. It may name things that the contract has, so that variants can share it."""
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
    ) -> Use:
        """Another variant, with more keys in its contract, more reasons and more keywords."""
        return dataclasses.replace(
            self,
            variant=variant,
            contract={**self.contract, **(contract or {})},
            left_out={**self.left_out, **(reasons or {})},
            keywords={**self.keywords, **keywords},
        )
