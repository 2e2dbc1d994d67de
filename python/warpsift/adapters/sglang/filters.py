"""The Triton softmax and renormalisation kernels, which SGLang uses on AMD GPUs in place of FlashInfer's."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from typing import Any

from torch import Tensor

from warpsift import Entry
from warpsift.adapters import Installation
from warpsift.adapters._contracts import FLOATS, INDICES
from warpsift.adapters._imports import has_module, missing
from warpsift.adapters.sglang.without_gpu import as_cuda

_PACKAGE = "sglang.kernels.ops.sampling"
_RENORM = f"{_PACKAGE}.renorm_triton"


def _softmax_module() -> str:
    renamed = f"{_PACKAGE}.softmax_triton"
    return renamed if has_module(renamed) else f"{_PACKAGE}.temperature_softmax"


def _softmax(logits: Tensor, temperature: Tensor) -> Tensor:
    module = importlib.import_module(_softmax_module())
    return module.temperature_softmax(as_cuda(logits), as_cuda(temperature[:, None]))


def _top_k(probs: Tensor, top_k: Tensor) -> Tensor:
    return importlib.import_module(_RENORM).top_k_renorm_probs_triton(as_cuda(probs), top_k)


def _top_p(probs: Tensor, top_p: Tensor) -> Tensor:
    return importlib.import_module(_RENORM).top_p_renorm_probs_triton(as_cuda(probs), top_p)


def entries(library: Installation) -> Iterator[Entry]:
    """Each gives float32 probabilities."""
    if not library.wants("filter."):
        return
    shared: dict[str, Any] = {
        "output": "probabilities",
        "output_dtype": "float32",
        "layouts": ["row_stride", "offset"],
        "capturable": True,
        "repeatable": True,
        "non_finite": "tolerated",
        "empty_batch": "allowed",
    }
    allocates = {"strided_output": "the wrapper allocates its output"}
    in_torch = "the wrapper leaves 16-bit logits to torch.softmax"
    softmax: dict[str, Any] = {
        **shared,
        "left_out": {
            **allocates,
            "zero_temperature": "SGLang turns a temperature of 0 into a top_k of 1",
            "float16": in_torch,
            "bfloat16": in_torch,
            "far": "the wrapper leaves short rows to torch, which reads the whole tensor",
            "batch_invariant": "the number of rows decides how a row is split, and so how its sum rounds",
        },
    }
    yield Entry(
        "sampler.filter",
        _softmax,
        name="filter.softmax",
        unavailable=missing(_softmax_module()),
        **softmax,
    )
    renorm: dict[str, Any] = {
        **shared,
        "unavailable": missing(_RENORM),
        "batch_invariant": True,
        "left_out": {**allocates, "far": "the wrapper copies the whole tensor"},
    }
    top_k = {
        **renorm,
        "dtypes": FLOATS,
        "index_dtypes": INDICES,
        "recompiles_on": ["vocab"],
        "top_k_ties": "keep_all",
        "top_k_range": "any",
        "probs_sum": "any",
    }
    yield Entry("sampler.filter", _top_k, name="filter.top_k", **top_k)
    top_p = {
        **renorm,
        "top_p_ties": "keep_all",
        "top_p_edge": "exceed",
        "top_p_ranks": "input",
        "top_p_one": "keeps_all",
    }
    top_p["left_out"] = {
        **renorm["left_out"],
        "zero_top_p": "SGLang refuses a top_p of 0",
        "probs_sum": "the kernel assumes that a row sums to 1",
        **dict.fromkeys(("float16", "bfloat16"), "a 16-bit row does not sum to 1, which the kernel assumes"),
    }
    yield Entry("sampler.filter", _top_p, name="filter.top_p", **top_p)
