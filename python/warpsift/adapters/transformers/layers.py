"""The RMS norm and the rotary embedding of Llama, which most other models copy."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from warpsift import Entry
from warpsift.adapters._contracts import FLOATS, INDICES
from warpsift.adapters._imports import missing

_LLAMA = "transformers.models.llama.modeling_llama"
_GPT_NEOX = "transformers.models.gpt_neox.modeling_gpt_neox"


def _rms_norm(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    norm = importlib.import_module(_LLAMA).LlamaRMSNorm(len(weight), eps)
    norm.weight = torch.nn.Parameter(weight, requires_grad=False)
    return norm(x)


def _rope(positions: Tensor, cos_sin: Tensor, query: Tensor, key: Tensor) -> None:
    """GPT-NeoX's function is Llama's, except that it may rotate only the start of a head."""
    model = _LLAMA if cos_sin.shape[1] == query.shape[2] else _GPT_NEOX
    cos, sin = (half.repeat(1, 2) for half in cos_sin[positions].chunk(2, dim=1))
    rotated = importlib.import_module(model).apply_rotary_pos_emb(query, key, cos, sin)
    query.copy_(rotated[0])
    key.copy_(rotated[1])


def entries() -> Iterator[Entry]:
    layouts = ["row_stride", "offset", "unaligned", "far"]
    shared: dict[str, Any] = {
        "unavailable": missing(_LLAMA, _GPT_NEOX),
        "dtypes": FLOATS,
        "limits": {"tokens": {"min": 0}},
        "capturable": True,
        "repeatable": True,
    }
    yield Entry(
        "layer.rms_norm",
        _rms_norm,
        name="layer.rms_norm",
        layouts=layouts,
        working_dtype="float32",
        left_out={
            "strided_output": "it returns a new tensor",
            "batch_invariant": "on a GPU, the number of rows decides how mean adds up a row",
        },
        **shared,
    )
    yield Entry(
        "layer.rope",
        _rope,
        name="layer.rope",
        index_dtypes=INDICES,
        layouts=[*layouts, "inner_strides"],
        working_dtype="input",
        batch_invariant=True,
        **shared,
    )
