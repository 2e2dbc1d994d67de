"""The Triton rejection samplers of both model runners. They take logits, and ragged chains of drafts."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

import warpsift
from warpsift import Entry
from warpsift.adapters._imports import has_module, missing

_FIRST = "vllm.v1.sample.rejection_sampler"
_SECOND = "vllm.v1.worker.gpu.spec_decode.rejection_sampler_utils"


def _logits(probs: Tensor, greedy: Tensor) -> Tensor:
    """A logarithm may round two probabilities into a tie, so a greedy row keeps them as they are."""
    return torch.where(greedy[:, None, None].bool(), probs, probs.log())


def _second_runner(
    target_probs: Tensor, draft_tokens: Tensor, greedy: Tensor, seed: int, draft_probs: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    module = importlib.import_module(_SECOND)
    rows, drafts = draft_tokens.shape
    requests = torch.arange(rows, dtype=torch.int32, device=greedy.device)
    steps = torch.arange(drafts + 1, dtype=torch.int32, device=greedy.device)
    lengths = (draft_tokens >= 0).sum(1) + 1
    has_logits = steps < lengths[:, None]
    draft_logits: Any = None if draft_probs is None else draft_probs.log()
    if draft_logits is not None and hasattr(module, "DraftLogitsCache"):
        draft_logits = SimpleNamespace(values=draft_logits, row_mapping=None)
    local_positions = steps.expand(rows, -1)[has_logits]
    sampled, counts = module.rejection_sample(
        _logits(target_probs, greedy)[has_logits],
        draft_logits,
        # Each request's input begins with the token that was sampled last.
        torch.nn.functional.pad(draft_tokens, (1, 0))[has_logits],
        torch.nn.functional.pad(lengths.cumsum(0), (1, 0)).int(),
        local_positions.long(),
        requests,
        requests.repeat_interleave(lengths),
        local_positions,
        1.0 - greedy.float(),
        requests.long() ^ seed,
        drafts,
    )
    return torch.where(steps < counts[:, None], sampled, -1), counts - 1


def _first_runner(
    target_probs: Tensor,
    draft_tokens: Tensor,
    greedy: Tensor,
    bonus_tokens: Tensor,
    seed: int,
    draft_probs: Tensor | None = None,
) -> Tensor:
    is_draft = draft_tokens >= 0
    lengths = is_draft.sum(1)
    metadata = SimpleNamespace(
        temperature=1.0 - greedy.float(),
        all_greedy=bool(greedy.all()),
        all_random=not greedy.any(),
        generators={
            row: torch.Generator(greedy.device).manual_seed(seed ^ row) for row in range(len(greedy))
        },
    )
    if not is_draft.any():
        raise warpsift.Declined("vLLM verifies no batch that has no draft")
    return importlib.import_module(_FIRST).rejection_sample(
        draft_tokens[is_draft],
        lengths.tolist(),
        draft_tokens.shape[1],
        lengths.cumsum(0).int(),
        None if draft_probs is None else draft_probs[is_draft],
        _logits(target_probs, greedy)[:, :-1][is_draft],
        bonus_tokens[:, None],
        metadata,
    )


def entries() -> Iterator[Entry]:
    """Those that this release has."""
    interpreted = warpsift.device() == "cpu"
    small = {"rows": {"max": 3}, "drafts": {"max": 4}, "elements": {"max": 40_000}}
    shared: dict[str, Any] = {
        "cases": 60 if interpreted else 300,
        "limits": small if interpreted else {"rows": {"max": 256}},
        "recompiles_on": [] if interpreted else ["vocab", "drafts"],
        "scalars": ["seed"],
        "repeatable": True,
        "early_stop": "bonus",
    }
    for name, module, function, returns in (
        ("runner_v1", _FIRST, _first_runner, ["tokens"]),
        ("runner_v2", _SECOND, _second_runner, ["tokens", "accepted"]),
    ):
        if has_module(module):
            yield Entry(
                "sampler.verify",
                function,
                name=f"rejection.{name}",
                unavailable=missing(module),
                returns=returns,
                **shared,
            )
