"""The Triton rejection samplers of both model runners. They take logits, and ragged chains of drafts."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

import warpsift
from warpsift import Entry
from warpsift.adapters._contracts import INDICES
from warpsift.adapters._imports import accepts, has_module, missing
from warpsift.adapters.vllm.sampler import runner
from warpsift.adapters.vllm.sampler.common import NO_FP64, NO_PADDING

_FIRST = "vllm.v1.sample.rejection_sampler"
_SECOND = "vllm.v1.worker.gpu.spec_decode.rejection_sampler_utils"
_ONLY_FLOAT32 = dict.fromkeys(
    ("float16", "bfloat16"),
    "it takes logits, and 16 bits would round the logarithms of the op's probabilities",
)


def _to_logits(probs: Tensor, greedy: Tensor) -> Tensor:
    """Converts to logits in place, so that the kernel sees the case's strides.

    A logarithm may round two probabilities into a tie, so a greedy row keeps them as they are.
    """
    return probs.copy_(torch.where(greedy[:, None, None].bool(), probs, probs.log()))


def _has_cache_class() -> bool:
    """Releases with `DraftLogitsCache` keep draft logits before the temperature, and older ones after it."""
    return hasattr(sys.modules.get(_SECOND), "DraftLogitsCache")


class _Requests:
    """The state that the second runner keeps by request slot, and the slots of a batch's rows."""

    def __init__(self, request_ids: Tensor, greedy: Tensor, seeds: Tensor, positions: Tensor) -> None:
        self.ids = request_ids
        self.seeds = seeds
        self.positions = positions
        self.greedy_rows = greedy[request_ids]
        # Each request gets a temperature of 1/2, 1 or 2, by which a logit is multiplied and divided exactly.
        base_temperature = (1 << seeds % 3).float() / 2
        self.temperature = torch.where(greedy.bool(), 0, base_temperature)
        self.row_temperature = base_temperature[request_ids][:, None, None]

    def new_cache(self, draft_probs: Tensor) -> Tensor:
        """Draft logits by slot. Unused slots give every token the same chance."""
        return draft_probs.new_zeros(len(self.seeds), *draft_probs.shape[1:])

    def verify(
        self, target_probs: Tensor, draft_tokens: Tensor, cache: Tensor | None, *, packs: bool = False
    ) -> tuple[Tensor, Tensor]:
        """Returns the emitted tokens, and how many are drafts. `packs` leaves out the drafts of -1."""
        rows, drafts = draft_tokens.shape
        steps = torch.arange(drafts + 1, dtype=torch.int32, device=self.ids.device)
        # Each request's input begins with the token that was sampled last.
        inputs = torch.nn.functional.pad(draft_tokens, (1, 0))
        lengths = (inputs >= 0).sum(1) if packs else torch.full_like(self.positions, drafts + 1)

        def by_token(values: Tensor) -> Tensor:
            return values[inputs >= 0] if packs else values.flatten(0, 1)

        sampled, counts = importlib.import_module(_SECOND).rejection_sample(
            by_token(_to_logits(target_probs, self.greedy_rows)),
            SimpleNamespace(values=cache, row_mapping=None)
            if cache is not None and _has_cache_class()
            else cache,
            by_token(inputs),
            torch.nn.functional.pad(lengths.cumsum(0), (1, 0)).int(),
            by_token(self.positions[:, None] + steps),
            self.ids,
            by_token(self.ids[:, None].repeat(1, drafts + 1)),
            by_token(steps.repeat(rows, 1)),
            self.temperature,
            self.seeds,
            drafts,
            **self._hints(),
        )
        return torch.where(steps < counts[:, None], sampled, -1), counts - 1

    def _hints(self) -> dict[str, bool]:
        """The engine skips masked blocks if some request has a filter. The result must not depend on it."""
        known = accepts(importlib.import_module(_SECOND).rejection_sample, "skip_masked_vocab_blocks")
        return {"skip_masked_vocab_blocks": len(self.ids) % 2 == 0} if known else {}


def _second_runner(ragged: bool) -> Callable[..., tuple[Tensor, Tensor]]:
    """The engine packs short chains, and also leaves -1 in place of a draft that it has withdrawn."""

    def verify(
        target_probs: Tensor,
        draft_tokens: Tensor,
        request_ids: Tensor,
        greedy: Tensor,
        seeds: Tensor,
        positions: Tensor,
        draft_probs: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        requests = _Requests(request_ids, greedy, seeds, positions)
        cache = None
        if draft_probs is not None:
            logits = draft_probs.log() * (requests.row_temperature if _has_cache_class() else 1)
            cache = requests.new_cache(draft_probs).index_copy_(0, request_ids.long(), logits)
        # Packing copies, so whole chains keep the case's strides.
        packs = ragged and bool((draft_tokens < 0).any())
        return requests.verify(target_probs, draft_tokens, cache, packs=packs)

    return verify


def _drafter(
    target_probs: Tensor,
    draft_probs: Tensor,
    request_ids: Tensor,
    greedy: Tensor,
    seeds: Tensor,
    positions: Tensor,
) -> tuple[Tensor, Tensor, Tensor]:
    """Draws the drafts as a speculator does, which fills the cache, and verifies under the same seeds."""
    requests = _Requests(request_ids, greedy, seeds, positions)
    logits = draft_probs.log_().mul_(requests.row_temperature)
    cache = requests.new_cache(draft_probs)
    keyword = "logits_cache" if _has_cache_class() else "output_processed_logits"
    columns = [
        runner.gumbel(
            logits[:, index],
            request_ids,
            requests.temperature,
            seeds,
            positions + index,
            drafting=True,
            **{keyword: cache, f"{keyword}_col": positions.new_full((), index)},
        )
        for index in range(logits.shape[1])
    ]
    drafts = torch.stack(columns, dim=1)
    return *requests.verify(target_probs, drafts, cache), drafts


def _first_runner(
    target_probs: Tensor,
    draft_tokens: Tensor,
    greedy: Tensor,
    bonus_tokens: Tensor,
    seeds: Tensor,
    draft_probs: Tensor | None = None,
) -> Tensor:
    is_draft = draft_tokens >= 0
    lengths = is_draft.sum(1)
    if not is_draft.any():
        raise warpsift.Declined("vLLM verifies no batch that has no draft")
    metadata = SimpleNamespace(
        temperature=1.0 - greedy.float(),
        all_greedy=bool(greedy.all()),
        all_random=not greedy.any(),
        generators={
            row: torch.Generator(greedy.device).manual_seed(seed) for row, seed in enumerate(seeds.tolist())
        },
    )
    return importlib.import_module(_FIRST).rejection_sample(
        draft_tokens[is_draft],
        lengths.tolist(),
        draft_tokens.shape[1],
        lengths.cumsum(0).int(),
        None if draft_probs is None else draft_probs[is_draft],
        _to_logits(target_probs, greedy)[:, :-1][is_draft],
        bonus_tokens[:, None],
        metadata,
    )


def _first_entry() -> Entry:
    copied = "the engine gathers the drafts' rows into a new tensor"
    left_out = {
        **dict.fromkeys(("row_stride", "offset"), copied),
        "rows": "it draws each seeded request's noise in a loop on the host",
        "empty_batch": "vLLM verifies no batch that has no draft",
        "capturable": "it takes the chains' lengths as a list on the host",
        "batch_invariant": "torch's softmax adds a row in an order that depends on its address",
        "non_finite": "it promises nothing for a row of NaN",
    }
    return Entry(
        "sampler.verify",
        _first_runner,
        name="rejection.runner_v1",
        unavailable=missing(_FIRST),
        returns=["tokens"],
        index_dtypes=INDICES,
        early_stop="bonus",
        greedy="first_argmax",
        in_place=True,
        repeatable=True,
        limits={"rows": {"max": 256}},
        recompiles_on=["vocab", "drafts"],
        left_out={**_ONLY_FLOAT32, **left_out},
    )


def entries() -> Iterator[Entry]:
    """Yields the entry points that this release has."""
    if has_module(_FIRST):
        yield _first_entry()
    if not has_module(_SECOND):
        return
    unavailable = missing(_SECOND)
    options = ("use_block_verification", "fly_window_size", "synthetic_conditional_rates", "watermarking")
    left_out = {
        **NO_PADDING,
        **NO_FP64,
        **dict.fromkeys(
            options, "it is an option of the server, and accepts or draws by another rule than the op's"
        ),
        "row_mapping": "the cache of draft logits is sharded only across several GPUs",
        "draft_temperature": "a temperature of the drafter's own is an option of the server",
    }

    def entry(name: str, function: Any, outputs: list[str], reasons: dict[str, str], **keys: Any) -> Entry:
        return Entry(
            "sampler.verify",
            function,
            name=f"rejection.{name}",
            unavailable=unavailable,
            returns=["tokens", "accepted", *outputs],
            index_dtypes=INDICES,
            greedy="first_argmax",
            non_finite="valid_token",
            empty_batch="allowed",
            in_place=True,
            capturable="capturable" not in reasons,
            repeatable=True,
            batch_invariant=True,
            layouts=["row_stride", "offset"],
            left_out={**_ONLY_FLOAT32, **left_out, **reasons},
            **keys,
        )

    packing = {"capturable": "packing the chains needs their lengths on the host"}
    yield entry("runner_v2", _second_runner(ragged=True), [], packing, early_stop="bonus")
    if _has_cache_class():
        yield entry("placeholders", _second_runner(ragged=False), [], {}, early_stop="bonus")
    yield entry("drafter", _drafter, ["own_drafts"], {})
