"""Calls the three top-k functions of FlashInfer's Python API. Each has a wrapper of the same name here.

The ragged ones return each index plus an offset, or mapped through a page table. The wrappers choose offsets
and tables from which they can recover the plain indices.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor

import warpsift

_MARGIN = 8


def top_k(function: Callable[..., Any], keywords: Mapping[str, Any], scores: Tensor, top_k: int) -> Any:
    values, indices = function(scores, top_k, **keywords)
    return {"indices": indices, "values": values}


def top_k_ragged_transform(
    function: Callable[..., Any],
    keywords: Mapping[str, Any],
    scores: Tensor,
    lengths: Tensor,
    top_k: int,
    starts: Tensor | None = None,
) -> Tensor:
    # The offsets repeat, so that those of a very large batch still fit in an int32.
    offsets = (_count(len(scores), scores) % 4096 + 1) * 4099
    # For this k, 0.7.8 may compile a kernel with the CuTe DSL in the middle of the call.
    with warpsift.compiling() if top_k == 512 else contextlib.nullcontext():
        found = function(scores, offsets, lengths, top_k, row_starts=starts, **keywords)
    return _undone(found, found - offsets[:, None])


def top_k_page_table_transform(
    function: Callable[..., Any],
    keywords: Mapping[str, Any],
    scores: Tensor,
    lengths: Tensor,
    top_k: int,
    starts: Tensor | None = None,
) -> Tensor:
    rows = _count(len(scores), scores)
    made_up: dict[str, Callable[[], Any]] = {
        "row_to_batch": lambda: rows.flip(0),
        "page_table_row_starts": lambda: (3 * rows + 1) % _MARGIN,
        "page_size": lambda: 2 << top_k % 6,
        "out_raw_indices": lambda: rows.new_full((len(scores), top_k), -2),
    }
    given: dict[str, Any] = {
        key: made_up[key]() if key in made_up else value for key, value in keywords.items()
    }
    size = given.get("page_size", 1)
    pages = scores.shape[1] // size + 1 + _MARGIN
    table = (rows[:, None] + 1) * pages - _count(pages, scores)
    found = function(scores, table, lengths, top_k, row_starts=starts, **given)

    first_page = (given.get("row_to_batch", rows) + 1) * pages
    if (table_starts := given.get("page_table_row_starts", starts)) is not None:
        first_page = first_page - table_starts
    indices = _undone(found, (first_page[:, None] - found // size) * size + found % size)
    # An index that differs from its raw index becomes -2, which is never right.
    return torch.where(given.get("out_raw_indices", indices) == indices, indices, -2)


def _count(stop: int, like: Tensor) -> Tensor:
    return torch.arange(stop, dtype=torch.int32, device=like.device)


def _undone(found: Tensor, indices: Tensor) -> Tensor:
    """Returns `indices`, with -1 exactly where FlashInfer returned its filler of -1."""
    return torch.where(found == -1, -1, torch.where(indices == -1, -2, indices))
