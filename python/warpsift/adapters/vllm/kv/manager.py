"""KVCacheManager, called in the order in which vLLM's scheduler calls it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from warpsift import Entry
from warpsift.adapters._imports import missing


@dataclass
class _Plan:
    """The outputs of `step`, with the block table still in rows."""

    scheduled: list[int] = field(default_factory=list)
    starts: list[int] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)
    token_slots: list[int] = field(default_factory=list)
    rows: list[list[int]] = field(default_factory=list)
    preempted: list[int] = field(default_factory=list)


def _full_attention_group(block_size: int) -> Any:
    from vllm.v1 import kv_cache_interface as interface
    from vllm.v1.core.single_type_kv_cache_manager import FullAttentionManager

    shape = {"block_size": block_size, "num_kv_heads": 1, "head_size": 1, "dtype": torch.float16}
    if hasattr(interface, "KVCacheGroupSpec"):  # Up to 0.33 at least, the spec's type chooses the manager.
        return interface.KVCacheGroupSpec(["layer"], interface.FullAttentionSpec(**shape))
    layer = FullAttentionManager.layer_config(interface.AttentionSpec(**shape))
    return interface.KVCacheGroup.from_layers({"layer": layer})


def _lora_request(lora: int, name: int) -> Any:
    """An adapter's weights are those at its path. A server may load other weights under the same name."""
    from vllm.lora.request import LoRARequest

    return LoRARequest(str(name), lora, f"/adapters/{lora}") if lora else None


def _image_features(images: Tensor) -> list[Any]:
    """Returns image features without pixels, as when the engine has the images' embeddings already."""
    from vllm.multimodal.inputs import MultiModalFeatureSpec, PlaceholderRange

    return [
        MultiModalFeatureSpec(None, "image", str(image), PlaceholderRange(start, length))
        for image, start, length in images.tolist()
    ]


class _Planner:
    """Implements the verbs of kv.prefix."""

    def reset(self, block_size: int, blocks: int, max_length: int) -> list[int]:
        from vllm.utils.hashing import sha256
        from vllm.v1.core.kv_cache_manager import KVCacheManager
        from vllm.v1.core.kv_cache_utils import get_request_block_hasher, init_none_hash
        from vllm.v1.kv_cache_interface import KVCacheConfig

        init_none_hash(sha256)
        self._hasher = get_request_block_hasher(block_size, sha256)
        self._block_size = block_size
        self._manager = KVCacheManager(
            KVCacheConfig(blocks, [], [_full_attention_group(block_size)]),
            max_model_len=max_length,
            scheduler_block_size=block_size,
            hash_block_size=block_size,
        )
        self._requests: dict[int, Any] = {}
        self._tokens: dict[int, list[int]] = {}
        self._running: list[int] = []
        return [self._manager.block_pool.null_block.block_id]

    def add(
        self,
        request: int,
        tokens: Tensor,
        prompt_length: int,
        lora: int,
        lora_name: int,
        salt: int,
        images: Tensor,
    ) -> None:
        from vllm.sampling_params import SamplingParams
        from vllm.v1.request import Request

        self._tokens[request] = tokens.tolist()
        self._requests[request] = Request(
            request_id=str(request),
            prompt_token_ids=self._tokens[request][:prompt_length],
            sampling_params=SamplingParams(max_tokens=len(tokens)),
            pooling_params=None,
            mm_features=_image_features(images),
            lora_request=_lora_request(lora, lora_name),
            cache_salt=str(salt) if salt else None,
            block_hasher=self._hasher,
        )

    def step(self, requests: Tensor, budgets: Tensor) -> dict[str, list[int]]:
        budget_of = dict(zip(requests.tolist(), budgets.tolist(), strict=True))
        waiting = [request for request in budget_of if request not in self._running]
        plan = _Plan()
        self._manager.new_step_starts()
        for request in [request for request in self._running if request in budget_of]:
            while request in self._running and not self._advance(request, budget_of[request], plan):
                self._preempt_newest(plan)
        if not plan.preempted:
            for request in waiting:
                if self._advance(request, budget_of[request], plan):
                    self._running.append(request)

        width = max(map(len, plan.rows), default=0)
        return {
            "scheduled": plan.scheduled,
            "starts": plan.starts,
            "counts": plan.counts,
            "token_slots": plan.token_slots,
            "block_table": [block for row in plan.rows for block in row + [0] * (width - len(row))],
            "table_width": [width],
            "preempted": plan.preempted,
        }

    def finish(self, request: int) -> None:
        self._manager.free(self._requests.pop(request))
        if request in self._running:
            self._running.remove(request)

    def free_blocks(self) -> int:
        return int(self._manager.block_pool.get_num_free_blocks())

    def _advance(self, request_id: int, budget: int, plan: _Plan) -> bool:
        """Adds the request's row to the plan. Returns False if the pool lacks the blocks."""
        from vllm.v1.request import RequestStatus

        request = self._requests[request_id]
        if request.num_computed_tokens == request.num_tokens:
            request.append_output_token_ids(self._tokens[request_id][request.num_tokens])
        cached_blocks, cached_tokens = None, 0
        if request_id not in self._running:
            cached_blocks, cached_tokens = self._manager.get_computed_blocks(request)[:2]
        start = request.num_computed_tokens + cached_tokens
        count = min(budget, request.num_tokens - start)
        if self._manager.allocate_slots(request, count, cached_tokens, cached_blocks) is None:
            return False
        request.status = RequestStatus.RUNNING
        request.num_computed_tokens = start + count

        (row,) = self._manager.get_block_ids(request.request_id)
        size = self._block_size
        plan.scheduled.append(request_id)
        plan.starts.append(start)
        plan.counts.append(count)
        plan.token_slots += [row[at // size] * size + at % size for at in range(start, start + count)]
        plan.rows.append(row)
        return True

    def _preempt_newest(self, plan: _Plan) -> None:
        from vllm.v1.request import RequestStatus

        plan.preempted.append(self._running.pop())
        request = self._requests[plan.preempted[-1]]
        self._manager.free(request)
        request.status = RequestStatus.PREEMPTED
        request.num_computed_tokens = 0
        request.num_preemptions += 1


def entry() -> Entry:
    """The manager of one full-attention group, with prefix caching."""
    return Entry(
        "kv.prefix",
        _Planner,
        name="kv.manager",
        unavailable=missing("vllm.v1.core.kv_cache_manager", "vllm.multimodal.inputs"),
        left_out={
            "writer": "the manager stores no KV",
            "table_padding": "the model runner pads the block table, not the manager",
            "kv_cache_groups": "kv.prefix has one block table per request, and no window or recurrent state",
            "num_lookahead_tokens": "kv.prefix has no draft tokens",
            "prompt_embeds": "kv.prefix gives a prompt as tokens and images only",
        },
    )
