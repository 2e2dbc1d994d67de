"""vLLM's own Triton kernels for attention over the paged cache."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from warpsift import Entry
from warpsift.adapters import Installation
from warpsift.adapters._contracts import FLOATS
from warpsift.adapters._imports import missing
from warpsift.adapters.vllm.common import PURE, ROW_LAYOUTS, release_has

_OPS = "vllm.v1.attention.ops"
# The Triton backend's constants: the programs that fill a GPU, and the parts of a split context.
_FULL_GRID, _SEGMENTS = 128, 16
_DECODE_SPLITS = 4


def _longest_query(query_starts: Tensor) -> int:
    return max(query_starts.diff().tolist(), default=0)


def _scratch(query: Tensor, *shape: int) -> Tensor:
    """Returns scratch memory full of NaN, since the backends do not clear theirs."""
    return query.new_full((*query.shape[:2], *shape), torch.nan, dtype=torch.float32)


def _unified(
    query: Tensor,
    query_starts: Tensor,
    seq_lens: Tensor,
    block_table: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    scale: float,
    out: Tensor,
    window: int | None = None,
    soft_cap: float | None = None,
    sinks: Tensor | None = None,
) -> None:
    """Given the backend's scratch, the wrapper splits the contexts of a small batch of short queries."""
    from vllm.v1.attention.ops.triton_unified_attention import unified_attention

    unified_attention(
        *(query, key_cache, value_cache, out),
        cu_seqlens_q=query_starts,
        max_seqlen_q=_longest_query(query_starts),
        seqused_k=seq_lens,
        max_seqlen_k=block_table.shape[1] * key_cache.shape[1],
        softmax_scale=scale,
        causal=True,
        window_size=(window - 1, 0) if window else (-1, -1),
        block_table=block_table,
        softcap=soft_cap or 0,
        sinks=sinks,
        **dict.fromkeys(("q_descale", "k_descale", "v_descale")),
        seq_threshold_3D=_FULL_GRID // key_cache.shape[2],
        num_par_softmax_segments=_SEGMENTS,
        softmax_segm_output=_scratch(query, _SEGMENTS, 1 << (query.shape[2] - 1).bit_length()),
        softmax_segm_max=_scratch(query, _SEGMENTS),
        softmax_segm_expsum=_scratch(query, _SEGMENTS),
    )


def _decode(
    query: Tensor,
    seq_lens: Tensor,
    block_table: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    scale: float,
    out: Tensor,
    lse: Tensor,
) -> None:
    from vllm.v1.attention.ops.triton_decode_attention import decode_attention_fwd

    partial = _scratch(query, _DECODE_SPLITS, query.shape[2] + 1)
    one = query.new_ones((), dtype=torch.float32)
    decode_attention_fwd(
        *(query, key_cache, value_cache, out, lse, block_table, seq_lens, partial, _DECODE_SPLITS, scale),
        page_size=key_cache.shape[1],
        k_scale=one,
        v_scale=one,
    )


def _chunked_prefill(
    query: Tensor,
    query_starts: Tensor,
    seq_lens: Tensor,
    block_table: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    scale: float,
    out: Tensor,
    window: int | None = None,
    sinks: Tensor | None = None,
) -> None:
    """Views the caches in the shapes of PagedAttention, and reads the new keys from them too."""
    from vllm.v1.attention.ops.chunked_prefill_paged_decode import chunked_prefill_paged_decode

    keys = key_cache.unflatten(3, (-1, 16 // key_cache.element_size())).permute(0, 2, 3, 1, 4)
    longest = block_table.shape[1] * key_cache.shape[1], _longest_query(query_starts)
    one = query.new_ones((), dtype=torch.float32)
    chunked_prefill_paged_decode(
        *(query, None, None, out, "auto", keys, value_cache.permute(0, 2, 3, 1)),
        *(block_table, query_starts, seq_lens, *longest, one, one),
        sliding_window=window,
        sm_scale=scale,
        sinks=sinks,
    )


def _entry(
    name: str,
    kernel: Callable[..., None],
    module: str,
    left_out: dict[str, str],
    limits: dict[str, Any],
    **contract: Any,
) -> Entry:
    reasons = {
        "working_dtype": "Triton multiplies float32 matrices in tf32",
        "int64": "the engine uses int32, and with a window the unified kernel compiles for nothing else",
        "batch_invariant": "the wrapper picks its kernel by the batch's queries",
        "table_padding": "the engine pads a table with block 0",
        "block_size": "the backends take multiples of 16",
        "head_size": "the backends refuse other sizes",
        "capturable": "the adapter reads the longest query back, which the engine has on the host",
        "kv_cache_dtype": "kv.attend cannot describe a quantised cache",
    }
    contract.setdefault("repeatable", True)
    return Entry(
        "kv.attend",
        kernel,
        name=name,
        unavailable=missing(f"{_OPS}.{module}"),
        left_out=reasons | left_out,
        cases=100,
        dtypes=FLOATS,
        index_dtypes=["int32"],
        layouts=[*ROW_LAYOUTS, "inner_strides", "hnd", "strided_output"],
        limits={"tokens": {"min": 0}, "block_size": {"multiple_of": 16}, **limits},
        recompiles_on=["kv_heads", "group", "head_size", "block_size", "window"],
        **contract,
    )


def entries(library: Installation) -> Iterator[Entry]:
    tiled = {
        "lse": "the wrapper does not give it",
        "width": "the kernel reads the table for whole tiles of 32 keys, and the engine pads it to 128",
    }
    whole_tiles = {"width": {"multiple_of": 2}}
    if library.wants("attention.unified"):
        limits: dict[str, Any] = {"head_size": {"min": 32}, **whole_tiles}
        yield _entry("attention.unified", _unified, "triton_unified_attention", tiled, limits)
    if library.wants("attention.decode"):
        left_out = {
            "query_starts": "it takes one token for each request",
            "sinks": "the wrapper takes none",
            "soft_cap": "no backend passes one",
            "head_size": "Triton's matrix product needs 16 elements",
            "is_mla": "kv.attend cannot describe values that are a part of the keys",
        }
        limits = {"head_size": {"min": 16}}
        yield _entry("attention.decode", _decode, "triton_decode_attention", left_out, limits, **PURE)
    # Older releases need the new keys and values apart from the cache.
    if library.wants("attention.chunked_prefill") and release_has(
        f"{_OPS}.prefix_prefill", "_paged_kv_cache_offsets"
    ):
        left_out = {**tiled, "soft_cap": "the wrapper takes none"}
        limits = {"head_size": {"values": [32, 64, 80, 96, 128, 160, 192, 224, 256]}, **whole_tiles}
        yield _entry(
            "attention.chunked_prefill", _chunked_prefill, "chunked_prefill_paged_decode", left_out, limits
        )
