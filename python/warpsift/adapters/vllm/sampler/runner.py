"""The Triton min-p mask and Gumbel sampler of the second model runner."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

import warpsift
from warpsift import Entry
from warpsift.adapters._imports import missing

_PACKAGE = "vllm.v1.worker.gpu.sample"


def _own_requests(logits: Tensor) -> Tensor:
    return torch.arange(len(logits), dtype=torch.int32, device=logits.device)


def _min_p(logits: Tensor, min_p: Tensor) -> Tensor:
    from vllm.v1.worker.gpu.sample.min_p import apply_min_p

    apply_min_p(logits, _own_requests(logits), min_p)
    return logits


def _gumbel(logits: Tensor, temperature: Tensor, seeds: Tensor, offset: Tensor) -> Tensor:
    from vllm.v1.worker.gpu.sample.gumbel import gumbel_sample

    drafting = {"is_drafting": False} if "is_drafting" in inspect.signature(gumbel_sample).parameters else {}
    # A request's place in its random stream is its position in the sequence.
    positions = (offset % (2**31 - 1)).repeat(len(logits))
    return gumbel_sample(logits, _own_requests(logits), temperature, seeds, positions, True, **drafting)


def entries() -> Iterator[Entry]:
    """vLLM promises that a request with a seed gets the same tokens, whatever else is in its batch."""
    interpreted = warpsift.device() == "cpu"
    shared: dict[str, Any] = {
        "cases": 100 if interpreted else None,
        "limits": {"rows": {"max": 4}, "elements": {"max": 40_000}} if interpreted else {},
        "layouts": ["row_stride"],
        "capturable": not interpreted,
        "repeatable": True,
        "batch_invariant": True,
    }
    yield Entry(
        "sampler.filter",
        _min_p,
        name="runner_v2.min_p",
        unavailable=missing(f"{_PACKAGE}.min_p"),
        in_place=True,
        **shared,
    )
    yield Entry(
        "sampler.sample",
        _gumbel,
        name="runner_v2.gumbel",
        unavailable=missing(f"{_PACKAGE}.gumbel"),
        index_dtypes=["int64"],
        zero_temperature="greedy",
        greedy="first_argmax",
        **shared,
    )
