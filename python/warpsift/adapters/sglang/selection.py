"""The top-k kernels of the sparse attention indexers, and the greedy sampler's argmax."""

from __future__ import annotations

import functools
import importlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from warpsift import Entry
from warpsift.adapters import Installation
from warpsift.adapters._contracts import FLOATS, INDICES
from warpsift.adapters._imports import accepts, has_module, missing
from warpsift.adapters.sglang.jit import missing_kernel

_ARGMAX = "sglang.kernels.ops.sampling.argmax_jit"
_BACKENDS = "sglang.srt.layers.attention.dsa.dsa_topk_backend"
_FAST = "sglang.kernels.ops.attention.fast_topk"
_FUSED = "sglang.kernels.ops.attention.dsv4.topk"
_PAGE_SIZE = 64

_INDEXER: dict[str, Any] = {
    "layouts": ["row_stride", "offset", "far"],
    "capturable": True,
    "short_rows": "minus_one",
    "signed_zeros": "equal",
    "non_finite": "valid_token",
}
_BY_ATOMICS = "atomics decide the order of the indices, and which of tied scores are selected"
_LEFT_OUT = {
    "float16": "the kernel refuses float16 scores",
    "bfloat16": "the kernel refuses bfloat16 scores",
    "int64": "the kernel refuses int64 lengths and indices",
    "repeatable": _BY_ATOMICS,
    "batch_invariant": _BY_ATOMICS,
    "empty_batch": "the launcher refuses a grid without blocks",
    "top_k": "the kernel refuses any other top_k",
}


def _through_pages(scores: Tensor, indices: Tensor, launch: Callable[[Tensor], None]) -> None:
    """Launches a kernel that maps positions to cache slots through a page table, and maps them back."""
    rows, pages = len(scores), -(-scores.shape[1] // _PAGE_SIZE)
    # Each row has pages of its own, in descending order.
    table = torch.arange(rows * pages, dtype=torch.int32, device=scores.device).view(rows, pages).flip(1)
    launch(table)
    positions = (table[:, :1] - indices // _PAGE_SIZE) * _PAGE_SIZE + indices % _PAGE_SIZE
    indices.copy_(torch.where(indices < 0, indices, positions))


def _in_torch(scores: Tensor, top_k: int, lengths: Tensor, starts: Tensor | None = None) -> Tensor:
    return importlib.import_module(_BACKENDS).DSATopKBackend.TORCH.topk_func(scores, lengths, top_k, starts)


def _argmax(scores: Tensor, indices: Tensor) -> None:
    importlib.import_module(_ARGMAX).argmax(scores, indices.view(-1))


def _fast(scores: Tensor, top_k: int, lengths: Tensor, starts: Tensor | None = None) -> Tensor:
    return importlib.import_module(_FAST).fast_topk(scores, lengths, top_k, starts)


def _paged(function: str, scores: Tensor, lengths: Tensor, indices: Tensor) -> None:
    select = getattr(importlib.import_module(_FUSED), function)
    _through_pages(scores, indices, lambda table: select(scores, lengths, table, indices, _PAGE_SIZE))


def _v2_decode(mode: dict[str, bool], scores: Tensor, lengths: Tensor, indices: Tensor) -> None:
    module = importlib.import_module(_FUSED)
    plan = module.plan_topk_v2(lengths)

    def launch(table: Tensor) -> None:
        module.topk_transform_paged_v2(scores, lengths, table, indices, _PAGE_SIZE, plan, **mode)

    _through_pages(scores, indices, launch)


def _v2_prefill(scores: Tensor, lengths: Tensor, indices: Tensor, starts: Tensor | None = None) -> None:
    # The indexer asks for columns of the whole batch, so it passes the starts as offsets too.
    offsets = torch.zeros_like(lengths) if starts is None else starts
    importlib.import_module(_FUSED).topk_transform_ragged_v2(
        scores, lengths, out_offsets=offsets, out_indices=indices, row_starts=starts
    )
    indices.copy_(torch.where(indices < 0, indices, indices - offsets[:, None]))


def _v2_entries(aligned: dict[str, Any], limits: dict[str, Any], left_out: dict[str, str]) -> Iterator[Entry]:
    """The version 2 kernels overwrite the scores that share a 16-byte vector with an end of the row."""
    v2 = {**aligned, "in_place": True, "non_finite": "tolerated"}
    left_out = {
        **left_out,
        "non_finite": "where a score is NaN, the kernel may return an index twice",
        "in_place": "the kernel masks the head of an unaligned row, and the tail of a long one",
    }
    yield Entry(
        "sampler.select", _v2_prefill, name="select.v2_prefill", limits=limits, left_out=left_out, **v2
    )
    whole_vectors = {"multiple_of": 4}
    left_out = {**left_out, "vocab": "the kernel needs a row's storage to reach the end of its last vector"}
    yield Entry(
        "sampler.select",
        functools.partial(_v2_decode, {}),
        name="select.v2_decode",
        limits={**limits, "vocab": whole_vectors},
        left_out=left_out,
        **v2,
    )
    if missing(_FUSED) is not None:
        return
    if accepts(sys.modules[_FUSED].topk_transform_paged_v2, "deterministic"):
        unordered = "the selected set is the same on every run, but atomics decide its order"
        yield Entry(
            "sampler.select",
            functools.partial(_v2_decode, {"deterministic": True}),
            name="select.v2_deterministic",
            top_k_ties="lowest_index",
            limits={**limits, "vocab": {**whole_vectors, "max": 1 << 20}},
            left_out={
                **left_out,
                "repeatable": unordered,
                "batch_invariant": unordered,
                "vocab": f"{left_out['vocab']}, and refuses longer rows",
            },
            **v2,
        )


def _fused_entries() -> Iterator[Entry]:
    """The kernels that also turn positions into cache slots. Version 2 is the default."""
    unavailable = missing_kernel(_FUSED)
    yield Entry(
        "sampler.select",
        functools.partial(_paged, "topk_transform_paged"),
        name="select.v1",
        unavailable=unavailable,
        limits={"top_k": {"max": 1024}},
        left_out=_LEFT_OUT,
        **_INDEXER,
    )
    aligned = {**_INDEXER, "unavailable": unavailable, "row_alignment": "bytes_16"}
    left_out = {
        **_LEFT_OUT,
        "row_alignment": "the kernel refuses a stride that is not a multiple of 16 bytes",
    }
    limits = {"top_k": {"max": 2048}}
    yield from _v2_entries(aligned, limits, left_out)
    del left_out["bfloat16"]
    yield Entry(
        "sampler.select",
        functools.partial(_paged, "topk_transform_bf16_small"),
        name="select.bfloat16",
        dtypes=["bfloat16"],
        limits={**limits, "vocab": {"max": 16384}},
        left_out={
            **left_out,
            "float32": "the kernel refuses float32 scores",
            "vocab": "the kernel refuses longer rows",
            "non_finite": "the kernel's documentation rules out NaN",
        },
        **{**aligned, "non_finite": "masks"},
    )


def entries(library: Installation) -> Iterator[Entry]:
    """Yields the entry points that this release has."""
    if not library.wants("select."):
        return
    if library.wants("select.torch"):
        yield Entry(
            "sampler.select",
            _in_torch,
            name="select.torch",
            unavailable=missing(_BACKENDS),
            dtypes=FLOATS,
            index_dtypes=INDICES,
            layouts=["row_stride", "offset"],
            capturable=True,
            repeatable=True,
            order="descending",
            short_rows="minus_one",
            non_finite="never",
            empty_batch="allowed",
            left_out={
                "far": "the function copies the whole tensor",
                "signed_zeros": "on a GPU, torch.topk ranks the bits of the scores",
                "batch_invariant": "torch.topk picks its algorithm, and so its ties, by the batch's shape",
                "non_finite": "the function treats a score of -inf as outside the row",
            },
        )
    if has_module(_ARGMAX):
        aligned = "the sampler leaves rows that are not whole, aligned vectors to torch.argmax"
        yield Entry(
            "sampler.select",
            _argmax,
            name="select.argmax",
            unavailable=missing_kernel(_ARGMAX),
            dtypes=FLOATS,
            index_dtypes=INDICES,
            layouts=["row_stride", "offset", "far"],
            limits={"top_k": {"max": 1}, "vocab": {"multiple_of": 8}, "rows": {"max": 65535}},
            capturable=True,
            repeatable=True,
            batch_invariant=True,
            row_alignment="bytes_16",
            top_k_ties="lowest_index",
            order="stable",
            signed_zeros="equal",
            non_finite="valid_token",
            empty_batch="allowed",
            left_out={
                "top_k": "the kernel finds one maximum",
                "vocab": aligned,
                "row_alignment": aligned,
                "rows": "the launcher refuses more rows",
            },
        )
    yield Entry(
        "sampler.select",
        _fast,
        name="select.fast_topk",
        unavailable=missing_kernel(_FAST),
        limits={"top_k": {"values": [512, 2048]}},
        left_out=_LEFT_OUT,
        **_INDEXER,
    )
    yield from _fused_entries()
