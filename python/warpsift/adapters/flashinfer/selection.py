"""Calls the three top-k functions of FlashInfer's Python API, each by a function of its name.

The ragged ones give an offset index, or an entry of a page table. Both are chosen so as to be undone.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_MARGIN = 8


def top_k(function: Callable[..., Any], keywords: dict[str, Any], scores: Tensor, top_k: int) -> Any:
    values, indices = function(scores, top_k, **keywords)
    return {"indices": indices, "values": values}


def top_k_ragged_transform(
    function: Callable[..., Any], keywords: dict[str, Any], scores: Tensor, lengths: Tensor, top_k: int
) -> Tensor:
    scores, keywords = _with_row_starts(scores, keywords)
    offsets = _offsets(scores)
    found = function(scores, offsets, lengths, top_k, **keywords)
    return _undone(found, found - offsets[:, None])


def top_k_page_table_transform(
    function: Callable[..., Any], keywords: dict[str, Any], scores: Tensor, lengths: Tensor, top_k: int
) -> Tensor:
    scores, keywords = _with_row_starts(scores, keywords)
    size, offsets = keywords.get("page_size", 1), _offsets(scores)[:, None]
    table = offsets - _count(-(-scores.shape[1] // size), scores)
    found = function(scores, table, lengths, top_k, **keywords)
    places = (offsets - found // size) * size + found % size
    return _undone(found, places - keywords["row_starts"][:, None] if "row_starts" in keywords else places)


def _count(stop: int, like: Tensor) -> Tensor:
    return torch.arange(stop, dtype=torch.int32, device=like.device)


def _offsets(scores: Tensor) -> Tensor:
    return (_count(len(scores), scores) + 1) * scores.shape[1]


def _with_row_starts(scores: Tensor, keywords: dict[str, Any]) -> tuple[Tensor, dict[str, Any]]:
    """If the variant has them, moves each row a few places into a wider one of +inf."""
    if "row_starts" not in keywords:
        return scores, keywords
    rows, vocab = scores.shape
    starts = (3 * _count(rows, scores) + 1) % _MARGIN
    places = (starts[:, None] + _count(vocab, scores)).long()
    wider = scores.new_full((rows, vocab + _MARGIN), torch.inf).scatter_(1, places, scores)
    return wider, {**keywords, "row_starts": starts}


def _undone(found: Tensor, indices: Tensor) -> Tensor:
    """The filler stays -1, and nothing else may become it."""
    return torch.where(found == -1, -1, torch.where(indices == -1, -2, indices))
