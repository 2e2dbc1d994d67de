"""Calls the batch-invariant functions of FlashInfer's Python API."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import flashinfer
import torch
from torch import Tensor

import warpsift

# `log_probs` compiles a slot for each token that it scores in a row.
_SCORED = 31


def unavailable() -> str | None:
    """Why this machine cannot run them, if it cannot."""
    from flashinfer.batch_invariant.sampling.api import LSE_ROW_ARCHS
    from flashinfer.batch_invariant.support import is_supported_device

    if is_supported_device(torch.device("cuda", torch.cuda.current_device()), LSE_ROW_ARCHS):
        return None
    architectures = ", ".join(f"sm_{major}{minor}" for major, minor in LSE_ROW_ARCHS)
    return f"it needs nvidia-cutlass-dsl and a GPU of one of {architectures}"


def call(function: Callable[..., Any], keywords: Mapping[str, Any], **arguments: Any) -> Any:
    # Any call may compile a kernel. No call waits for its launch, so a kernel that hangs is still noticed.
    with warpsift.compiling():
        if function is flashinfer.sampling.log_probs:
            return (_filtered if "top_k" in arguments else _unfiltered)(keywords, **arguments)
        if "seeds" in arguments:
            arguments["seed"] = arguments.pop("seeds")
        if "indices" in arguments and "temperature" in arguments:
            # Unlike the filters, the temperature is looked up by draw.
            arguments["temperature"] = arguments["temperature"][arguments["indices"]]
        return function(**arguments, **keywords)


def _unfiltered(
    keywords: Mapping[str, Any],
    logits: Tensor,
    seeds: Tensor,
    offset: Tensor,
    temperature: Tensor | None = None,
) -> dict[str, Tensor]:
    """The rows come from `log_softmax`, but the drawn token and some others are scored by `log_probs`."""
    sampling, (rows, vocab) = flashinfer.sampling, logits.shape
    tokens = sampling.sampling_from_logits(
        logits, seed=seeds, offset=offset, temperature=temperature, **keywords
    )
    spread = torch.arange(_SCORED, device=logits.device) * (vocab - 1) // (_SCORED - 1)
    # A row without a distribution draws -1.
    scored = torch.cat([tokens.long().clamp(min=0)[:, None], spread.expand(rows, -1)], 1)
    log_probs = sampling.log_softmax(logits, temperature, **keywords)
    log_probs.scatter_(1, scored, sampling.log_probs(logits, scored, temperature, **keywords))
    return {"tokens": tokens, "log_probs": log_probs}


def _filtered(
    keywords: Mapping[str, Any], logits: Tensor, seeds: Tensor, offset: Tensor, **settings: Tensor
) -> dict[str, Tensor]:
    """With filters, `log_probs` scores one token for each row, so a row is repeated for each token."""
    sampling, (rows, vocab) = flashinfer.sampling, logits.shape
    tokens = sampling.top_k_top_p_sampling_from_logits(
        logits, seed=seeds, offset=offset, **settings, **keywords
    )
    pairs = torch.arange(rows * vocab, device=logits.device)
    repeated = {name: setting[pairs // vocab] for name, setting in settings.items()}
    log_probs = sampling.log_probs(logits[pairs // vocab], pairs % vocab, **repeated, **keywords)
    return {"tokens": tokens, "log_probs": log_probs.view(rows, vocab)}
