"""The padding mask, permute, unpermute and sum, and the NVLS dispatcher at EP = 1."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from importlib import import_module
from typing import Any

import torch
from torch import Tensor

from warpsift import Entry
from warpsift.adapters._contracts import FLOATS, INDICES
from warpsift.adapters._imports import accepts, missing
from warpsift.adapters.megatron.context import model_config, new_context, new_request, process_groups
from warpsift.adapters.megatron.reasons import ATOMICS, CONTIGUOUS, MANY_TOKENS
from warpsift.adapters.megatron.without_gpu import as_cuda

_MASK = "megatron.core.transformer.moe.inference_routing_mask_kernel"
_PERMUTE = "megatron.core.inference.moe.permute"
_DISPATCHER = "megatron.core.transformer.moe.token_dispatcher_inference"
_FUSED_MOE = "megatron.core.inference.moe.vllm_fused_moe"
_PERMUTED = ["permuted_hidden", "permuted_weights", "sources", "offsets"]
_LOOP_STEP = "the engine's buffers always have rows, and without any a kernel's loop would have a step of 0"


def _mask_padding(expert_ids: Tensor, real_tokens: Tensor, sp_rank: int, routed_ids: Tensor) -> None:
    from megatron.core.transformer.moe.inference_routing_mask_kernel import mask_routing_padding

    mask_routing_padding(as_cuda(expert_ids), real_tokens, sp_rank)
    routed_ids.copy_(expert_ids)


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


def _sum(
    options: dict[str, bool],
    expert_output: Tensor,
    expert_ids: Tensor,
    first_expert: int,
    local_experts: int,
    real_tokens: Tensor,
    combined: Tensor,
    **rest: Any,
) -> None:
    tokens, top_k, hidden = expert_output.shape
    # The engine passes the router's weights even where they must not be applied.
    weights = rest["weights"] if "weights" in rest else combined.new_full((tokens, top_k), torch.nan)
    import_module(_FUSED_MOE)._moe_sum(
        expert_output.flatten(0, 1),
        weights,
        tokens,
        top_k,
        hidden,
        real_tokens,
        expert_ids,
        first_expert,
        local_experts,
        out=combined,
        **options,
    )


def _begin_step(model: Any, real_tokens: int) -> Any:
    """Returns a context in a step of `real_tokens`. The dispatcher learns that count only from a context."""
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
    """Dispatches and then permutes, which gives the rows that the experts would get.

    So the dispatcher may keep padding from the experts in either way: by the row count, or by the ids.
    """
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


def _budget(left_out: dict[str, str], *, empty: bool = False, aligned: bool = False) -> dict[str, Any]:
    """Returns the keywords that limit the cases and shapes, since each new shape costs a compilation."""
    return {
        "cases": 200,
        "recompiles_on": ["tokens", "top_k", "hidden", "local_experts", *(["alignment"] if aligned else [])],
        "limits": {"tokens": {"min": 0 if empty else 1, "max": 8192}},
        "left_out": {"tokens": MANY_TOKENS, **left_out},
    }


def _permutes() -> Iterator[Entry]:
    yield Entry(
        "dispatcher.permute",
        _mask_padding,
        name="moe.mask_padding",
        unavailable=missing(_MASK),
        cases=200,
        index_dtypes=INDICES,
        layouts=["offset"],
        limits={"tokens": {"min": 0, "max": 8192}},
        recompiles_on=["top_k"],
        in_place=True,
        capturable=True,
        repeatable=True,
        sentinel_ids="allowed",
        repeated_experts="allowed",
        left_out={"row_stride": CONTIGUOUS, "tokens": MANY_TOKENS},
    )
    permute_left_out = {
        "row_stride": CONTIGUOUS,
        "repeatable": ATOMICS,
        "bucket_order": ATOMICS,
        "empty_batch": _LOOP_STEP,
    }
    yield Entry(
        "dispatcher.permute",
        _permute,
        name="moe.permute",
        unavailable=missing(_PERMUTE),
        returns=_PERMUTED,
        dtypes=FLOATS,
        index_dtypes=INDICES,
        layouts=["offset"],
        capturable=True,
        sentinel_ids="allowed",
        **_budget(
            {
                **permute_left_out,
                "repeated_experts": "it allocates at most one row for each token and local expert",
                "return_batch_invariant_inverse_map": "only batch-invariant mode asks for that map",
                "row_alignment": "it only adds unused rows",
                "zero_padding": "the op leaves the rows in gaps unspecified",
            },
            aligned=True,
        ),
    )
    gathered = "the dispatcher's buffers hold bfloat16 rows and int64 ids"
    yield Entry(
        "dispatcher.permute",
        _dispatch,
        name="moe.dispatcher",
        unavailable=missing(_DISPATCHER, _PERMUTE),
        returns=_PERMUTED,
        scalars=["real_tokens"],
        dtypes=["bfloat16"],
        index_dtypes=["int64"],
        layouts=["offset"],
        in_place=True,
        sentinel_ids="allowed",
        repeated_experts="allowed",
        padding_ids="in_range",
        **_budget(
            {
                **permute_left_out,
                **dict.fromkeys(["float32", "float16", "int32"], gathered),
                "capturable": "each call builds a context, which copies from the host",
                "padding_ids": "the router gives padding rows real experts",
                "ep_size": "more ranks need a process group and symmetric memory",
            }
        ),
    )


def _combines() -> Iterator[Entry]:
    shared: dict[str, Any] = {
        "dtypes": FLOATS,
        "index_dtypes": INDICES,
        "layouts": ["offset"],
        "capturable": True,
        "repeated_experts": "allowed",
        "output_dtype": "float32",
        "padding_rows": "untouched",
    }
    dense = {"row_stride": CONTIGUOUS, "far": "only a row stride could put these rows that far apart"}
    yield Entry(
        "dispatcher.combine",
        _unpermute,
        name="moe.unpermute",
        unavailable=missing(_PERMUTE),
        filler="minus_one",
        **shared,
        **_budget(
            {**dense, "repeatable": ATOMICS, "batch_invariant": ATOMICS, "empty_batch": _LOOP_STEP},
            aligned=True,
        ),
    )

    unavailable = missing(_FUSED_MOE)
    # Releases that apply the weights in the second GEMM sum without them, in float64 for batch invariance.
    sums: dict[str, dict[str, bool]] = {"weighted_sum": {}}
    if unavailable or accepts(import_module(_FUSED_MOE)._moe_sum, "apply_weights"):
        sums["sum"] = {"apply_weights": False}
        sums["sum_float64"] = {"apply_weights": False, "acc_fp64": True}
    for name, options in sums.items():
        yield Entry(
            "dispatcher.combine",
            functools.partial(_sum, options),
            name=f"moe.{name}",
            unavailable=unavailable,
            arguments=["weights"] if options.get("apply_weights", True) else [],
            repeatable=True,
            batch_invariant=True,
            sentinel_rows="zero",
            **shared,
            **_budget(dense, empty=True),
        )


def entries() -> Iterator[Entry]:
    """Each function on its own, and the dispatcher followed by the permute."""
    yield from _permutes()
    yield from _combines()
