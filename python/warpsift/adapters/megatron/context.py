"""A real DynamicInferenceContext for a one-layer model in one process."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from warpsift.adapters.megatron import without_gpu

MODULE = "megatron.core.inference.contexts.dynamic_context"

_HEAD_SIZE = 8
_TOKEN_BYTES = 2 * _HEAD_SIZE * torch.bfloat16.itemsize
_TOKEN_ROUNDER = 64


def process_groups() -> Any:
    """Returns empty process groups. Megatron treats a group of None as a single rank."""
    from megatron.core.process_groups_config import ProcessGroupCollection

    return ProcessGroupCollection(tp=None, pp=None, ep=None, expt_tp=None, tp_ep=None)


def model_config(**settings: Any) -> Any:
    """A TransformerConfig with one small head."""
    from megatron.core.transformer.transformer_config import TransformerConfig

    return TransformerConfig(
        num_layers=1, hidden_size=_HEAD_SIZE, num_attention_heads=1, params_dtype=torch.bfloat16, **settings
    )


def new_context(
    model: Any, *, block_size: int, blocks: int, max_requests: int, max_tokens: int, **settings: Any
) -> Any:
    """`blocks` includes the dummy block. `settings` are further fields of InferenceConfig."""
    from megatron.core.inference.config import InferenceConfig
    from megatron.core.inference.contexts.dynamic_context import DynamicInferenceContext

    config = InferenceConfig(
        block_size_tokens=block_size,
        buffer_size_gb=blocks * block_size * _TOKEN_BYTES / 2**30,
        max_requests=max_requests,
        max_tokens=-(-max(max_tokens, max_requests) // _TOKEN_ROUNDER) * _TOKEN_ROUNDER,
        pg_collection=process_groups(),
        use_flashinfer_fused_rope=False,
        **settings,
    )
    with without_gpu.unpinned():
        return DynamicInferenceContext(model, config)


def new_request(
    context: Any, request_id: int, prompt: Sequence[int], *, salt: str | None = None, **sampling: Any
) -> Any:
    """A request as the engine makes it. `salt` scopes its block hashes; `sampling` fills SamplingParams."""
    from megatron.core.inference.inference_request import DynamicInferenceRequest
    from megatron.core.inference.sampling_params import SamplingParams

    return DynamicInferenceRequest(
        request_id=request_id,
        prompt_tokens=torch.tensor(prompt, dtype=torch.int64),
        sampling_params=SamplingParams(num_tokens_to_generate=1, termination_id=-1, **sampling),
        block_size_tokens=context.block_size_tokens,
        enable_prefix_caching=context.enable_prefix_caching,
        **({} if salt is None else {"block_hash_salt": salt}),
    )
