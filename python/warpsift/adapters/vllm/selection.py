"""The compiled top-k kernels of the sparse attention indexer. See docs/adapters/vllm-selection.md."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

import warpsift
from warpsift import Entry
from warpsift.adapters import Installation
from warpsift.adapters.vllm import extension

# The indexer gives every call this much of a shared buffer, which other layers overwrite between calls.
_WORKSPACE_BYTES = 1 << 20
# From this many columns on, several blocks share a row of the decode kernel.
_SPLIT_WIDTH = 200_000

_SHARED: dict[str, Any] = {
    "layouts": ["row_stride", "offset", "far"],
    "capturable": True,
    "short_rows": "minus_one",
    "non_finite": "valid_token",
}
_BY_ATOMICS = "atomics decide the order of the indices, and which of tied scores are selected"
_LEFT_OUT = {
    "float16": "the op refuses float16 scores",
    "int64": "the op refuses int64 lengths and indices",
    "repeatable": _BY_ATOMICS,
    "batch_invariant": _BY_ATOMICS,
    "empty_batch": "the op launches a grid without blocks, and the indexer never calls it without rows",
}


# The indexers pass a length for each row, or only each request's last, from which the kernel counts back.
_LENGTH_FORMS: dict[str, Callable[[Tensor], Tensor]] = {
    "": lambda lengths: lengths,
    ".column": lambda lengths: lengths[:, -1:].contiguous(),
    ".vector": lambda lengths: lengths[:, -1].contiguous(),
}


def _decode(
    form: str, scores: Tensor, top_k: int, lengths: Tensor, rows_per_request: int, indices: Tensor
) -> None:
    if scores.shape[1] >= _SPLIT_WIDTH and top_k > 2048:
        raise warpsift.Declined("the blocks that share a long row lack the shared memory for this top_k")
    given = _LENGTH_FORMS[form](lengths.view(-1, rows_per_request))
    rows, strides = len(scores), scores.stride()
    torch.ops._C.top_k_per_row_decode(scores, rows_per_request, given, indices, rows, *strides, top_k)


def _prefill(scores: Tensor, top_k: int, starts: Tensor, lengths: Tensor, indices: Tensor) -> None:
    ends = starts + lengths
    torch.ops._C.top_k_per_row_prefill(scores, starts, ends, indices, len(scores), *scores.stride(), top_k)


def _with_workspace(
    op: str, scores: Tensor, top_k: int, lengths: Tensor, max_length: int, indices: Tensor, workspace: Tensor
) -> None:
    getattr(torch.ops._C, op)(scores, lengths, indices, workspace, top_k, max_length)


def _entry(name: str, kernel: Callable[..., None], unsuited: str | None = None, **contract: Any) -> Entry:
    unavailable = unsuited or extension.missing_op(f"_C::{name.partition('.')[0]}")
    return Entry(
        "sampler.select", kernel, name=f"cuda.{name}", unavailable=unavailable, **_SHARED, **contract
    )


def _per_row_entries(library: Installation) -> Iterator[Entry]:
    shared: dict[str, Any] = {
        "limits": {"top_k": {"max": 4096}},
        "left_out": {
            **_LEFT_OUT,
            "bfloat16": "the op refuses bfloat16 scores",
            "top_k": "the selected indices must fit in a block's shared memory",
        },
    }
    for form in _LENGTH_FORMS if library.wants("cuda.top_k_per_row_decode") else ():
        yield _entry(f"top_k_per_row_decode{form}", functools.partial(_decode, form), **shared)
    if library.wants("cuda.top_k_per_row_prefill"):
        yield _entry("top_k_per_row_prefill", _prefill, **shared)


def _workspace_entries(library: Installation) -> Iterator[Entry]:
    limits = {"top_k": {"values": [512, 1024, 2048]}}
    left_out = {**_LEFT_OUT, "top_k": "the op refuses any other top_k"}
    # The releases that lack this module, such as 0.26.0, take neither bfloat16 nor as many rows.
    is_recent = (library.path / "model_executor/layers/indexer_topk.py").exists()
    if not is_recent:
        left_out["bfloat16"] = "this release refuses bfloat16 scores"
    shared: dict[str, Any] = {
        "dtypes": ["float32", "bfloat16"] if is_recent else ["float32"],
        "workspace_bytes": lambda: _WORKSPACE_BYTES,
    }
    if library.wants("cuda.persistent_topk"):
        kernel = functools.partial(_with_workspace, "persistent_topk")
        yield _entry("persistent_topk", kernel, limits=limits, left_out=left_out, **shared)
    if library.wants("cuda.cooperative_topk"):
        unsuited = torch.cuda.is_available() and torch.cuda.get_device_capability()[0] not in (9, 10)
        yield _entry(
            "cooperative_topk",
            functools.partial(_with_workspace, "cooperative_topk"),
            "it needs a GPU of compute capability 9 or 10" if unsuited else None,
            limits={**limits, "rows": {"max": 64 if is_recent else 32}},
            row_alignment="bytes_16",
            left_out={
                **left_out,
                "rows": "the op refuses more rows",
                "row_alignment": "the op refuses a stride that is not a multiple of 16 bytes",
            },
            **shared,
        )


def entries(library: Installation) -> Iterator[Entry]:
    """The indexer takes cooperative_topk for up to 64 decode rows, and persistent_topk for more."""
    yield from _per_row_entries(library)
    yield from _workspace_entries(library)
