"""The padding mask, permute and unpermute, and the NVLS dispatcher at EP = 1."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

import warpsift
from warpsift import Entry
from warpsift.adapters._imports import missing
from warpsift.adapters.megatron.context import model_config, new_context, new_request, process_groups
from warpsift.adapters.megatron.without_gpu import as_cuda

_MASK = "megatron.core.transformer.moe.inference_routing_mask_kernel"
_PERMUTE = "megatron.core.inference.moe.permute"
_DISPATCHER = "megatron.core.transformer.moe.token_dispatcher_inference"
_PERMUTED = ["permuted_hidden", "permuted_weights", "sources", "offsets"]


def _mask_padding(expert_ids: Tensor, real_tokens: Tensor, sp_rank: int, routed_ids: Tensor) -> None:
    from megatron.core.transformer.moe.inference_routing_mask_kernel import mask_routing_padding

    mask_routing_padding(as_cuda(routed_ids.copy_(expert_ids)), real_tokens, sp_rank)


def _permute(
    hidden: Tensor,
    weights: Tensor,
    expert_ids: Tensor,
    first_expert: int,
    local_experts: int,
    real_tokens: Tensor,
    alignment: int,
) -> tuple[Tensor, ...]:
    from megatron.core.inference.moe.permute import permute_tokens

    *permuted, ends = permute_tokens(
        hidden, weights, expert_ids, first_expert, local_experts, real_tokens, alignment
    )
    # Megatron allocates a few more rows than the buckets can use.
    capacity = expert_ids.numel() + (alignment - 1) * local_experts
    return *(tensor[:capacity] for tensor in permuted), torch.nn.functional.pad(ends, (1, 0))


def _unpermute(
    expert_output: Tensor,
    permuted_weights: Tensor,
    sources: Tensor,
    tokens: int,
    used_rows: Tensor,
    real_tokens: Tensor,
    combined: Tensor,
) -> None:
    from megatron.core.inference.moe.permute import unpermute_tokens

    unpermute_tokens(expert_output, permuted_weights, sources, tokens, used_rows, real_tokens, out=combined)


def _begin_step(model: Any, real_tokens: int) -> Any:
    """A context that has published a step of `real_tokens`. It alone may tell the dispatcher the count."""
    length = real_tokens + 2
    context = new_context(
        model, block_size=length, blocks=2, max_requests=4, max_tokens=length, max_sequence_length=length
    )
    if real_tokens:
        context.add_request(new_request(context, 0, [0] * real_tokens))
    context.initialize_attention_state(is_expert_parallel_dummy_cuda_graph_step=not real_tokens)
    return context


def _dispatch(
    hidden: Tensor, weights: Tensor, expert_ids: Tensor, experts: int, real_tokens: int
) -> tuple[Tensor, ...]:
    """What the experts get, so that padding may be kept from them by their row bound or by their ids."""
    from megatron.core.transformer.moe.token_dispatcher_inference import NVLSAllGatherVDispatcher

    model = model_config(
        num_moe_experts=experts,
        moe_ffn_hidden_size=8,
        moe_router_topk=expert_ids.shape[1],
        moe_router_pre_softmax=True,
        add_bias_linear=False,
        inference_moe_token_dispatcher_type="nvls",
    )
    _context = _begin_step(model, real_tokens)
    dispatcher = NVLSAllGatherVDispatcher(experts, list(range(experts)), model, process_groups())
    hidden, weights = dispatcher.dispatch_preprocess(hidden, as_cuda(expert_ids), weights)
    hidden, weights = dispatcher.token_dispatch(hidden, weights)
    hidden, _, weights = dispatcher.dispatch_postprocess(hidden, weights)
    routed_ids = dispatcher.routing_map.as_subclass(Tensor)
    return _permute(hidden, weights, routed_ids, 0, experts, dispatcher._valid_tokens(), alignment=1)


def _cost(*recompiles_on: str) -> dict[str, Any]:
    """The interpreter pays for each pair of a case, and a GPU for each new shape."""
    if warpsift.device() == "cuda":
        return {"cases": 200, "recompiles_on": list(recompiles_on), "limits": {"tokens": {"max": 8192}}}
    sizes = {"tokens": 24, "top_k": 4, "hidden": 1100, "local_experts": 8, "alignment": 8}
    return {"cases": 60, "limits": {size: {"max": most} for size, most in sizes.items()}}


def entries() -> Iterator[Entry]:
    """Each function on its own, and the dispatcher followed by the permute."""
    on_gpu = warpsift.device() == "cuda"
    shapes = ("tokens", "top_k", "hidden", "local_experts")
    yield Entry(
        "dispatcher.permute",
        _mask_padding,
        name="moe.mask_padding",
        unavailable=missing(_MASK),
        cases=200,
        index_dtypes=["int64"],
        limits={"tokens": {"min": 0, "max": 8192 if on_gpu else 1024}},
        recompiles_on=["top_k"] if on_gpu else [],
        capturable=on_gpu,
        sentinel_ids="allowed",
    )
    yield Entry(
        "dispatcher.permute",
        _permute,
        name="moe.permute",
        unavailable=missing(_PERMUTE),
        returns=_PERMUTED,
        dtypes=["bfloat16"],
        index_dtypes=["int64"],
        capturable=on_gpu,
        sentinel_ids="allowed",
        **_cost(*shapes, "alignment"),
    )
    yield Entry(
        "dispatcher.combine",
        _unpermute,
        name="moe.unpermute",
        unavailable=missing(_PERMUTE),
        dtypes=["bfloat16"],
        capturable=on_gpu,
        filler="minus_one",
        output_dtype="float32",
        padding_rows="untouched",
        **_cost(*shapes, "alignment"),
    )
    yield Entry(
        "dispatcher.permute",
        _dispatch,
        name="moe.dispatcher",
        unavailable=missing(_DISPATCHER, _PERMUTE),
        returns=_PERMUTED,
        scalars=["real_tokens"],
        dtypes=["bfloat16"],
        index_dtypes=["int64"],
        in_place=True,
        padding_ids="in_range",
        **_cost(*shapes),
    )
