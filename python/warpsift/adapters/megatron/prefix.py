"""DynamicInferenceContext with prefix caching, called in the order in which Megatron's engine calls it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from warpsift import Declined, Entry
from warpsift.adapters._imports import has_module, missing
from warpsift.adapters.megatron.context import MODULE, model_config, new_context, new_request

_NONE = -1
_IMAGE_TOKEN = 1 << 18  # No text contains this token.
_SALTING_MODULE = "megatron.core.inference.engines.dynamic.requests"


def _hash_salt(salt: int, images: Tensor) -> str | None:
    """The engine salts block hashes with the generation of its weights and a digest of a request's images."""
    from megatron.core.inference.engines.dynamic.requests import _weight_scoped_salt
    from megatron.core.inference.inference_request import compute_media_cache_key

    files = [str(image).encode() for image in images[:, 0].tolist()]
    text: str | None = _weight_scoped_salt(salt, compute_media_cache_key("image", files) if files else None)
    return text


class _Planner:
    """Implements the verbs of kv.prefix.

    The context learns that requests have finished only as it closes a step, and then at once prepares the
    next token of the others. So a step stays open until the next verb that needs it closed.
    """

    _policy: str

    def reset(
        self, block_size: int, blocks: int, max_requests: int, max_length: int, max_tokens: int
    ) -> list[int]:
        from megatron.core.inference.config import PrefixCachingEvictionPolicy

        self._context = new_context(
            model_config(),
            block_size=block_size,
            blocks=blocks,
            max_requests=max_requests,
            max_tokens=max_tokens,
            max_sequence_length=max_length + 1,
            num_cuda_graphs=2,  # The context only pads to their sizes. Nothing is captured.
            use_cuda_graphs_for_non_decode_steps=False,
            enable_chunked_prefill=True,
            enable_prefix_caching=True,
            prefix_caching_eviction_policy=PrefixCachingEvictionPolicy[self._policy],
        )
        self._tokens: dict[int, list[int]] = {}  # The tokens of each live request.
        self._waiting: dict[int, Any] = {}  # The requests whose prompts are not fully computed.
        self._salts: dict[int, str | None] = {}
        self._restarted: set[int] = set()
        self._open_step: dict[int, int] = {}  # Each row's request, and its length after the step.
        return [self._context.kv_block_allocator.dummy_block_idx]

    def add(self, request: int, tokens: Tensor, prompt_length: int, **identity: Any) -> None:
        text = self._tokens[request] = tokens.tolist()
        if identity:
            self._salts[request] = _hash_salt(**identity)
            for _, start, length in identity["images"].tolist():
                text[start : start + length] = [_IMAGE_TOKEN] * length
        self._enqueue(request, prompt_length)

    def step(self, requests: Tensor, budgets: Tensor) -> dict[str, list[int]]:
        preempted = self._close_step()
        self._admit(dict(zip(requests.tolist(), budgets.tolist(), strict=True)))
        return {**self._plan(), "preempted": preempted}

    def finish(self, request: int) -> None:
        context = self._context
        paused = context.request_ids[: context.paused_request_count].tolist()
        if request in paused or request == context.chunked_prefill_request_id:
            raise Declined("the context cannot end a request that is paused or in the middle of its prompt")
        del self._tokens[request]
        self._waiting.pop(request, None)

    def free_blocks(self) -> int:
        self._close_step()
        allocator = self._context.kv_block_allocator
        counts = range(1, self._context.memory_buffer.shape[2] + 1)
        return sum(bool(allocator.is_memory_available(count)) for count in counts)

    def _enqueue(self, request: int, prompt_length: int) -> None:
        prompt = self._tokens[request][:prompt_length]
        self._waiting[request] = new_request(self._context, request, prompt, salt=self._salts.get(request))

    def _close_step(self) -> list[int]:
        """Hands the context each row's next token, or its end. Returns the requests that it evicted."""
        lengths, self._open_step = self._open_step, {}
        if not lengths:
            return []
        live = [request in self._tokens for request in lengths]
        sampled = [self._tokens[r][length] if r in self._tokens else 0 for r, length in lengths.items()]
        result = self._context.update_requests(torch.tensor(live, dtype=torch.uint8), torch.tensor(sampled))
        self._context.prefix_cache_lru_clock += 1
        evicted = (result or {}).get("evict_request_ids")
        preempted: list[int] = [] if evicted is None else evicted.tolist()
        for request in preempted:
            # The engine starts it again, with what it has generated as part of its prompt.
            self._enqueue(request, lengths[request] + 1)
            self._restarted.add(request)
        return preempted

    def _admit(self, budget_of: dict[int, int]) -> None:
        """Adds prompts, or chunks of them, under the engine's rules."""
        context = self._context
        order = [request for request in budget_of if request in self._waiting]
        if (chunked := context.chunked_prefill_request_id) != _NONE:
            # A half-done prompt's row lies just past the batch, and any other request would overwrite it.
            order = sorted(order, key=lambda request: request != chunked) if chunked in order else []
        hashes_of_step: set[int] = set()
        for request_id in order:
            request = self._waiting[request_id]
            continues = request_id == chunked
            if not continues and hashes_of_step.intersection(request.precomputed_block_hashes):
                continue
            has_row, *has_room = context.check_availability(request)
            if not ((continues or has_row) and all(has_room)):
                return
            hashes_of_step.update(request.precomputed_block_hashes)
            chunk = budget_of[request_id]
            # A restarted request may be finished at any time, so it is never left half done.
            if chunk < request.remaining_prompt_length and request_id not in self._restarted:
                context.add_request(request, prefill_chunk_length=chunk)
                context.chunked_prefill_request_id = request_id
                request.remaining_prompt_tokens = request.remaining_prompt_tokens[chunk:]
                request.finished_chunk_token_count += chunk
                return
            context.chunked_prefill_request_id = _NONE
            context.add_request(self._waiting.pop(request_id))

    def _plan(self) -> dict[str, list[int]]:
        """Opens a step, and reads it from the tensors that the writer and attention would get."""
        context = self._context
        if context.active_token_count == 0:
            return {
                name: []
                for name in ("scheduled", "starts", "counts", "token_slots", "block_table", "table_width")
            }
        context.initialize_attention_state()
        scheduled = context.request_ids[context.paused_request_count : context.total_request_count].tolist()
        attention = context.active_attn_metadata["mha_metadata"].state_data
        counts = attention["query_lengths"][: len(scheduled)]
        lengths = attention["kv_seq_lengths"][: len(scheduled)]
        self._open_step = dict(zip(scheduled, lengths.tolist(), strict=True))
        table = attention["block_table"]
        if not context.using_cuda_graph_this_step():
            # Only a captured kernel loads columns past a request's length.
            table = table.masked_fill(table < 0, context.kv_block_allocator.dummy_block_idx)
        view = context.gpu_view
        slots = (
            view.token_to_block_idx * context.block_size_tokens + view.token_to_local_position_within_kv_block
        )
        return {
            "scheduled": scheduled,
            "starts": (lengths - counts).tolist(),
            "counts": counts.tolist(),
            "token_slots": slots[: context.padded_active_token_count].tolist(),
            "block_table": table.flatten().tolist(),
            "table_width": [table.shape[1]],
        }


class _Lru(_Planner):
    _policy = "LRU"


class _RefZero(_Planner):
    _policy = "REF_ZERO"


def entries() -> Iterator[Entry]:
    """One for each eviction policy."""
    identity = ["salt", "images"] if has_module(_SALTING_MODULE) else []
    for name, planner in (("lru", _Lru), ("ref_zero", _RefZero)):
        yield Entry(
            "kv.prefix",
            planner,
            name=f"kv.context.{name}",
            unavailable=missing(MODULE),
            left_out={
                "writer": "kv.append tests the context's writer",
                "finish": "the context cannot end a request in the middle of its prompt",
                "block_size": "the context opens a new block only after a token that fills the last one",
                "num_speculative_tokens": "kv.prefix has no draft tokens",
            },
            cases=300,
            arguments=identity,
            limits={"block_size": {"min": 2}},
            finish="after_prompt",
            table_padding="in_range",
        )
