"""The Triton samplers of the second model runner. Each looks a row's settings up through its request."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from warpsift import Entry
from warpsift.adapters._contracts import FLOATS, INDICES
from warpsift.adapters._imports import accepts, missing
from warpsift.adapters.vllm.sampler.common import NO_FP64, NO_OUTPUT, NO_PADDING

_PACKAGE = "vllm.v1.worker.gpu.sample"


def gumbel(
    logits: Tensor,
    request_ids: Tensor,
    temperature: Tensor,
    seeds: Tensor,
    positions: Tensor,
    *,
    drafting: bool,
    **cache: Tensor,
) -> Tensor:
    """Draws tokens. For a drafter the kernel applies the temperature; the sampler has applied it already."""
    from vllm.v1.worker.gpu.sample.gumbel import gumbel_sample

    stream = {"is_drafting": drafting} if accepts(gumbel_sample, "is_drafting") else {}
    return gumbel_sample(
        logits, request_ids, temperature, seeds, positions, apply_temperature=drafting, **stream, **cache
    )


def _temperature(logits: Tensor, request_ids: Tensor, temperature: Tensor) -> Tensor:
    from vllm.v1.worker.gpu.sample.gumbel import apply_temperature

    apply_temperature(logits, request_ids, temperature)
    return logits


def _min_p(logits: Tensor, request_ids: Tensor, min_p: Tensor) -> Tensor:
    from vllm.v1.worker.gpu.sample.min_p import apply_min_p

    apply_min_p(logits, request_ids, min_p)
    return logits


def _sample(
    logits: Tensor, request_ids: Tensor, seeds: Tensor, positions: Tensor, temperature: Tensor | None = None
) -> Tensor:
    """The engine goes to float32 only if some request has a setting."""
    if temperature is None:
        temperature = torch.ones_like(seeds, dtype=torch.float32)
    else:
        logits = _temperature(logits.float(), request_ids, temperature)
    return gumbel(logits, request_ids, temperature, seeds, positions, drafting=False)


def _draft(
    logits: Tensor, request_ids: Tensor, temperature: Tensor, seeds: Tensor, positions: Tensor
) -> Tensor:
    return gumbel(logits, request_ids, temperature, seeds, positions, drafting=True)


def _log_probs(
    logits: Tensor, request_ids: Tensor, temperature: Tensor, min_p: Tensor, seeds: Tensor, positions: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Both modes of `logprobs_mode`, for requests that ask for every token's log-prob."""
    from vllm.v1.worker.gpu.sample.logprob import compute_token_logprobs

    processed = logits.new_empty(logits.shape, dtype=torch.float32).copy_(logits)
    _min_p(_temperature(processed, request_ids, temperature), request_ids, min_p)
    tokens = gumbel(processed, request_ids, temperature, seeds, positions, drafting=False)
    every_token = torch.arange(logits.shape[1], device=logits.device).repeat(len(logits), 1)
    return tokens, compute_token_logprobs(processed, every_token), compute_token_logprobs(logits, every_token)


def _entry(
    op: str, function: Any, name: str, modules: list[str], left_out: dict[str, str], **keys: Any
) -> Entry:
    """vLLM promises that a request with a seed gets the same tokens, whatever else is in its batch."""
    return Entry(
        op,
        function,
        name=f"runner_v2.{name}",
        unavailable=missing(*(f"{_PACKAGE}.{module}" for module in modules)),
        dtypes=FLOATS,
        index_dtypes=INDICES,
        empty_batch="allowed",
        non_finite="tolerated" if op == "sampler.filter" else "valid_token",
        capturable=True,
        repeatable=True,
        batch_invariant=True,
        layouts=["row_stride", "offset", "far"],
        left_out={**NO_OUTPUT, **left_out},
        **keys,
    )


def entries() -> Iterator[Entry]:
    """Yields each step alone, the draws of the sampler and of a drafter, and the log-probs."""
    unmasked = {"zero_temperature": "it leaves a greedy row as it is, and only the draw takes its maximum"}
    greedy: dict[str, Any] = {"zero_temperature": "greedy", "greedy": "first_argmax", "top_k_ranks": "input"}
    yield _entry(
        "sampler.filter", _temperature, "temperature", ["gumbel"], {**NO_PADDING, **unmasked}, in_place=True
    )
    yield _entry("sampler.filter", _min_p, "min_p", ["min_p"], NO_PADDING, in_place=True)
    yield _entry(
        "sampler.sample", _sample, "gumbel", ["gumbel"], {**NO_PADDING, **NO_FP64}, in_place=True, **greedy
    )
    yield _entry(
        "sampler.sample",
        _draft,
        "draft",
        ["gumbel"],
        {**NO_FP64, "logits_cache": "rejection.drafter tests it, together with the verifier that reads it"},
        padding_requests="minus_one",
        padding="valid_token",
        **greedy,
    )
    yield _entry(
        "sampler.sample",
        _log_probs,
        "log_probs",
        ["gumbel", "min_p", "logprob"],
        {**NO_PADDING, **NO_FP64, **unmasked},
        returns=["tokens", "log_probs", "raw_log_probs"],
    )
