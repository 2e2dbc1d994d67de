"""The radix caches with their allocators, called in the order in which SGLang's scheduler calls them."""

from __future__ import annotations

import importlib
import inspect
from array import array
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from warpsift import Entry
from warpsift.adapters import Installation
from warpsift.adapters._imports import has_module, missing
from warpsift.adapters.sglang import server

_PACKAGE = "sglang.srt.mem_cache"


def _request_class() -> Any:
    moved = "sglang.srt.managers.req"
    return importlib.import_module(moved if has_module(moved) else "sglang.srt.managers.schedule_batch").Req


class _Planner:
    """Implements the verbs of kv.prefix on RadixCache."""

    def __init__(self) -> None:
        server.configure()
        self._allocation = importlib.import_module(f"{_PACKAGE}.allocation")
        self._common = importlib.import_module(f"{_PACKAGE}.common")
        self._request_class = _request_class()

    def _make_tree(self, parameters: Any) -> Any:
        return importlib.import_module(f"{_PACKAGE}.radix_cache").RadixCache(parameters)

    def reset(self, block_size: int, blocks: int, max_requests: int, max_length: int) -> list[int]:
        from sglang.srt.mem_cache.allocator import PagedTokenToKVPoolAllocator, TokenToKVPoolAllocator
        from sglang.srt.mem_cache.cache_init_params import CacheInitParams
        from sglang.srt.mem_cache.memory_pool import ReqToTokenPool

        # An allocator's size does not count page 0, which takes the writes of padding.
        size, rest = (blocks - 1) * block_size, (torch.float16, "cpu", None, False)
        self._allocator = (
            TokenToKVPoolAllocator(size, *rest)
            if block_size == 1
            else PagedTokenToKVPoolAllocator(size, block_size, *rest)
        )
        # A GPU's allocator launches Triton kernels, and these tensors are on the host.
        self._allocator.use_triton_kernels = self._allocator.supports_fused_decode_write = False
        self._table = ReqToTokenPool(max_requests, max_length, "cpu", False)
        self._tree = self._make_tree(CacheInitParams(False, self._table, self._allocator, block_size))
        self._block_size = block_size
        self._requests: dict[int, Any] = {}
        self._tokens: dict[int, list[int]] = {}
        self._running: list[int] = []
        return [0]

    def add(self, request: int, tokens: Tensor, prompt_length: int, lora: int, salt: int) -> None:
        from sglang.srt.sampling.sampling_params import SamplingParams

        self._tokens[request] = tokens.tolist()
        # A client may set either field to keep its requests apart from others.
        field = "cache_salt" if salt % 2 else "extra_key"
        self._requests[request] = self._request_class(
            str(request),
            "",
            array("q", self._tokens[request][:prompt_length]),
            SamplingParams(max_new_tokens=len(tokens)),
            # The server names an adapter's weights by the 32 digits of a UUID.
            lora_id=f"{lora:032x}" if lora else None,
            **{field: str(salt) if salt else None},
        )

    def step(self, requests: Tensor, budgets: Tensor) -> dict[str, list[int]]:
        budget_of = dict(zip(requests.tolist(), budgets.tolist(), strict=True))
        self._promised = 0
        spans: dict[int, range] = {}
        preempted: list[int] = []
        for request in [request for request in self._running if request in budget_of]:
            while request in self._running and not self._admit(request, budget_of[request], spans):
                preempted.append(self._retract_newest())
        for request in budget_of:
            if (
                request not in self._running
                and not preempted
                and self._admit(request, budget_of[request], spans)
            ):
                self._running.append(request)

        decodes = [request for request in spans if self._is_decoding(request)]
        extends = [request for request in spans if request not in decodes]
        slots = self._extend(extends, spans) + self._decode(decodes, spans)
        scheduled = extends + decodes
        rows = [self._blocks_of(request, spans[request].stop) for request in scheduled]
        width = max(map(len, rows), default=0)
        # The scheduler does this after the forward pass. It may move a request onto equal cached blocks.
        for request in extends:
            self._common.checkpoint_kv_cache(self._requests[request], self._tree)
        return {
            "scheduled": scheduled,
            "starts": [spans[request].start for request in scheduled],
            "counts": [len(spans[request]) for request in scheduled],
            "token_slots": slots,
            "block_table": [block for row in rows for block in row + [0] * (width - len(row))],
            "table_width": [width],
            "preempted": preempted,
        }

    def finish(self, request: int) -> None:
        from sglang.srt.managers.schedule_batch import FINISH_ABORT

        state = self._requests.pop(request)
        if request in self._running:
            self._running.remove(request)
            state.finished_reason = FINISH_ABORT()
            self._common.release_kv_cache(state, self._tree, checkpoint=True)

    def free_blocks(self) -> int:
        return int(self._allocator.available_size() + self._tree.evictable_size()) // self._block_size

    def _is_decoding(self, request: int) -> bool:
        state = self._requests[request]
        return bool(state.kv.holds_kv and state.kv.kv_committed_len >= len(state.full_untruncated_fill_ids))

    def _admit(self, request: int, budget: int, spans: dict[int, range]) -> bool:
        """Records in `spans` the positions that the request computes now. False if the pool lacks the
        blocks."""
        state, is_new = self._requests[request], request not in self._running
        if self._is_decoding(request):
            span = range(state.kv.kv_committed_len, state.kv.kv_committed_len + 1)
        else:
            state.init_next_round_input(self._tree if is_new else None)
            span = range(
                state.prefix_len, min(state.prefix_len + budget, len(state.full_untruncated_fill_ids))
            )
        lock = self._tree.lock(state.last_node) if is_new else state.lock
        blocks = (span.stop - 1) // self._block_size - (span.start - 1) // self._block_size
        if self._promised + blocks > self.free_blocks():
            self._tree.unlock(lock if is_new else None)
            return False
        self._promised += blocks
        state.lock, spans[request] = lock, span
        return True

    def _retract_newest(self) -> int:
        request = self._running.pop()
        self._common.release_kv_cache(self._requests[request], self._tree, checkpoint=False)
        self._requests[request].reset_for_retract()
        return request

    def _batch(self, requests: list[int], lengths: list[int]) -> SimpleNamespace:
        """Returns the part of a ScheduleBatch that the allocation reads."""
        return SimpleNamespace(
            reqs=[self._requests[request] for request in requests],
            seq_lens=torch.tensor(lengths),
            seq_lens_cpu=torch.tensor(lengths),
            tree_cache=self._tree,
            req_to_token_pool=self._table,
            token_to_kv_pool_allocator=self._allocator,
            device="cpu",
            model_config=SimpleNamespace(is_encoder_decoder=False),
            hisparse_coordinator=None,
            is_dllm=lambda: False,
            maybe_evict_swa=lambda: None,
        )

    def _extend(self, requests: list[int], spans: dict[int, range]) -> list[int]:
        if not requests:
            return []
        batch = self._batch(requests, [spans[request].stop for request in requests])
        batch.prefix_lens = [spans[request].start for request in requests]
        batch.extend_lens = [len(spans[request]) for request in requests]
        batch.extend_num_tokens = sum(batch.extend_lens)
        for request in requests:
            self._requests[request].extend_end = spans[request].stop
        return list(self._allocation.alloc_for_extend(batch)[0].tolist())

    def _decode(self, requests: list[int], spans: dict[int, range]) -> list[int]:
        if not requests:
            return []
        batch = self._batch(requests, [spans[request].start for request in requests])
        batch.req_pool_indices = torch.tensor([state.kv.req_pool_idx for state in batch.reqs])
        batch.req_pool_indices_cpu = batch.req_pool_indices
        for request, state in zip(requests, batch.reqs, strict=True):
            state.output_ids.append(self._tokens[request][spans[request].start])
        return list(self._allocation.alloc_for_decode(batch, 1).tolist())

    def _blocks_of(self, request: int, length: int) -> list[int]:
        """Attention backends take every page's first slot from the request's row of the table."""
        row = self._table.req_to_token[self._requests[request].kv.req_pool_idx]
        return list((row[: length : self._block_size] // self._block_size).tolist())


class _UnifiedPlanner(_Planner):
    """The same on UnifiedRadixCache, which a server builds by default."""

    def _make_tree(self, parameters: Any) -> Any:
        from sglang.srt.mem_cache import registry
        from sglang.srt.runtime_context import get_server_args

        # The model has full attention only, and nothing else of it is read.
        unset = dict.fromkeys(inspect.signature(registry.TreeCacheBuildContext).parameters)
        context = {**unset, "server_args": get_server_args(), "params": parameters}
        return registry.default_radix_cache_factory(registry.TreeCacheBuildContext(**context))


def entries(library: Installation) -> Iterator[Entry]:
    """Both caches, for a model with full attention."""
    for module, planner in (("radix_cache", _Planner), ("unified_radix_cache", _UnifiedPlanner)):
        if library.wants(f"kv.{module}"):
            yield Entry(
                "kv.prefix",
                planner,
                name=f"kv.{module}",
                unavailable=missing(f"{_PACKAGE}.{module}", f"{_PACKAGE}.allocation"),
                left_out={
                    "images": "a model's processor gives an image its identity, before the scheduler sees it",
                    "table_padding": "each attention backend pads a table of its own",
                    "is_eagle": "the op has no keys of token pairs, which EAGLE's cache uses",
                },
            )
