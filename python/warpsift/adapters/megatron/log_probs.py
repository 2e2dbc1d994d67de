"""The raw log-probs of the sampled tokens."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Iterator
from typing import Any

from torch import Tensor

from warpsift import Entry
from warpsift.adapters._contracts import FLOATS, INDICES
from warpsift.adapters._imports import missing
from warpsift.adapters.megatron import context
from warpsift.adapters.megatron.layers import BATCH_INVARIANT


@functools.cache
def _idle_context() -> Any:
    return context.new_context(
        context.model_config(), block_size=256, blocks=4, max_requests=4, max_tokens=64
    )


def _by_context(logits: Tensor, tokens: Tensor, log_probs: Tensor) -> None:
    lists, _ = _idle_context().calculate_log_probs(logits[None], tokens, only_last_token_logits=True)
    log_probs.copy_(log_probs.new_tensor([value for (value,) in lists]))


def _batch_invariant(logits: Tensor, tokens: Tensor, log_probs: Tensor) -> None:
    """The kernel that replaces torch's log_softmax in that mode. The context converts to float32 first."""
    rows = importlib.import_module(BATCH_INVARIANT).log_softmax(logits.float())
    log_probs.copy_(rows.gather(1, tokens.long()[:, None])[:, 0])


def entries() -> Iterator[Entry]:
    shared: dict[str, Any] = {
        "dtypes": FLOATS,
        "index_dtypes": INDICES,
        "layouts": ["row_stride", "offset", "unaligned", "strided_output", "far"],
        "limits": {"rows": {"min": 0}},
        "working_dtype": "float32",
        "repeatable": True,
    }
    no_ranks = {"ranks_by": "it gives no ranks"}
    yield Entry(
        "sampler.logprobs",
        _by_context,
        name="log_probs.context",
        unavailable=missing(context.MODULE),
        left_out={
            **no_ranks,
            "capturable": "it returns lists",
            "batch_invariant": "on a GPU, log_softmax adds a row in an order that depends on its address",
        },
        **shared,
    )
    yield Entry(
        "sampler.logprobs",
        _batch_invariant,
        name="log_probs.batch_invariant",
        unavailable=missing(BATCH_INVARIANT),
        capturable=True,
        batch_invariant=True,
        left_out=no_ranks,
        **shared,
    )
