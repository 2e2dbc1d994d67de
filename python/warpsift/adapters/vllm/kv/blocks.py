"""The kernels that zero and copy whole blocks of the paged cache."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

from warpsift import Entry
from warpsift.adapters import Installation
from warpsift.adapters._contracts import FLOATS, INDICES
from warpsift.adapters._imports import missing
from warpsift.adapters.vllm import extension
from warpsift.adapters.vllm.common import ON_THE_HOST, ROW_LAYOUTS, release_has

_MODULE = "vllm.v1.worker.utils"


def _zero(cache: Tensor, zeroed_blocks: Tensor) -> None:
    """The engine views a layer's cache with its heads before its slots."""
    from vllm.v1.kv_cache_interface import AttentionSpec
    from vllm.v1.worker.utils import AttentionGroup, KVBlockZeroer

    blocks, block_size, heads, head_size = cache.shape
    spec = AttentionSpec(block_size=block_size, num_kv_heads=heads, head_size=head_size, dtype=cache.dtype)
    layers = {"layer": SimpleNamespace(kv_cache=cache.transpose(1, 2))}
    group = AttentionGroup(None, list(layers), spec, 0)
    KVBlockZeroer(cache.device, [group], [block_size], layers, blocks).zero_block_ids(zeroed_blocks.tolist())


def _copy(cache: Tensor, source_blocks: Tensor, destination_blocks: Tensor) -> None:
    from vllm.v1.core.kv_cache_utils import KVCacheBlockCopy
    from vllm.v1.worker.utils import copy_kv_cache_blocks_inplace

    copies = list(map(KVCacheBlockCopy, source_blocks.tolist(), destination_blocks.tolist()))
    copy_kv_cache_blocks_inplace([cache.transpose(1, 2)], len(cache), copies)


def _swap(cache: Tensor, source_blocks: Tensor, destination_blocks: Tensor) -> None:
    from vllm import _custom_ops as ops

    mapping = torch.stack([source_blocks, destination_blocks], 1).cpu()
    ops.swap_blocks(cache, cache, cache[0].numel() * cache.element_size(), mapping)


def _entry(name: str, kernel: Callable[..., None], left_out: dict[str, str], **contract: Any) -> Entry:
    shared: dict[str, Any] = {"dtypes": FLOATS, "index_dtypes": INDICES, "repeatable": True}
    reasons = {
        **ON_THE_HOST,
        "strided_output": "it works in place",
        "batch_invariant": "it moves blocks, and has no batch of tokens",
        **left_out,
    }
    return Entry("kv.copy", kernel, name=name, left_out=reasons, **shared | contract)


def entries(library: Installation) -> Iterator[Entry]:
    """Releases up to 0.26.0 describe a cache to the zeroer in another way, and copy blocks with torch."""
    if library.wants("blocks.zero") and release_has(_MODULE, "KVBlockZeroer", "num_blocks"):
        words = "the wrapper asserts that a block is made of aligned 32-bit words"
        yield _entry(
            "blocks.zero",
            _zero,
            {
                "inner_strides": "it zeroes the gaps within a block on purpose, since other layers lie there",
                **dict.fromkeys(("unaligned", "head_size"), words),
            },
            unavailable=missing(_MODULE),
            layouts=["row_stride", "hnd", "offset", "far"],
            limits={"head_size": {"multiple_of": 2}},
        )
    if library.wants("blocks.copy") and release_has(_MODULE, "_copy_runs_kernel"):
        layouts = [*ROW_LAYOUTS, "inner_strides", "hnd"]
        yield _entry("blocks.copy", _copy, {}, unavailable=missing(_MODULE), layouts=layouts)
    if library.wants("cuda.swap_blocks"):
        yield _entry(
            "cuda.swap_blocks",
            _swap,
            {
                **dict.fromkeys(("row_stride", "inner_strides"), "the op takes blocks without gaps"),
                "int32": "the op takes a mapping of int64",
            },
            unavailable=extension.missing_wrapped_op("_C_cache_ops::swap_blocks"),
            index_dtypes=["int64"],
            layouts=["hnd", "offset", "unaligned", "far"],
        )
