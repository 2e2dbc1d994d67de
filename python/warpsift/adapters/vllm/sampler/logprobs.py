"""The Triton kernels that give the log-probs and ranks of a response."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from torch import Tensor

from warpsift import Entry
from warpsift.adapters import Installation
from warpsift.adapters._contracts import FLOATS, INDICES
from warpsift.adapters._imports import missing
from warpsift.adapters.vllm.common import OWN_OUTPUTS, ROW_LAYOUTS


def _scores(logits: Tensor, tokens: Tensor, top_n: int) -> Any:
    from vllm.v1.worker.gpu.sample import logprob

    compute = getattr(logprob, "compute_topk_scores", None) or logprob.compute_topk_logprobs
    return compute(logits, top_n, tokens)


def _log_probs(logits: Tensor, tokens: Tensor, top_n: int) -> tuple[Tensor, Tensor, Tensor]:
    """The first column belongs to the chosen token."""
    scores = _scores(logits, tokens, top_n)
    return scores.logprobs[:, 0], scores.logprob_token_ids[:, 1:], scores.logprobs[:, 1:]


def _ranks(logits: Tensor, tokens: Tensor) -> Tensor:
    return _scores(logits, tokens, 0).selected_token_ranks


def entries(library: Installation) -> Iterator[Entry]:
    """One wrapper launches both kernels. Each has an entry point, so that a defect of one hides nothing."""
    for name, kernel, returns in (
        ("logits.log_probs", _log_probs, ["log_probs", "top_ids", "top_log_probs"]),
        ("logits.ranks", _ranks, ["ranks"]),
    ):
        if not library.wants(name):
            continue
        yield Entry(
            "sampler.logprobs",
            kernel,
            name=name,
            unavailable=missing("vllm.v1.worker.gpu.sample.logprob"),
            returns=returns,
            left_out={
                **OWN_OUTPUTS,
                "padding": "the engine gives the sampler no padding rows",
                "batch_invariant": "torch.topk promises no order among ties",
            },
            dtypes=FLOATS,
            index_dtypes=INDICES,
            layouts=ROW_LAYOUTS,
            limits={"rows": {"min": 0}},
            padding="never",
            working_dtype="float32",
            rank_ties="worst",
            ranks_by="logits",
            capturable=True,
            repeatable=True,
            batch_invariant="top_ids" not in returns,
        )
