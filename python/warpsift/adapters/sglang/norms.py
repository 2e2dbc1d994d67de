"""The RMSNorm kernels."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterator
from typing import Any

from torch import Tensor

from warpsift import Entry
from warpsift.adapters import Installation
from warpsift.adapters._contracts import FLOATS
from warpsift.adapters._imports import has_module, missing
from warpsift.adapters.sglang.jit import missing_kernel

_CUDA, _TRITON, _GEMMA = (
    f"sglang.kernels.ops.layernorm.{module}" for module in ("norm", "fused_rmsnorm", "minimax_m3_rmsnorm")
)
_DEFAULTS = {
    "dtypes": FLOATS,
    "working_dtype": "float32",
    "batch_invariant": True,
    "limits": {"tokens": {"min": 0}},
}


def _rms(x: Tensor, weight: Tensor, eps: float, out: Tensor) -> None:
    importlib.import_module(_CUDA).rmsnorm(x, weight, out, eps)


def _fused_add(x: Tensor, residual: Tensor, weight: Tensor, eps: float, out: Tensor) -> None:
    """The kernel overwrites its input."""
    importlib.import_module(_CUDA).fused_add_rmsnorm(out.copy_(x), residual, weight, eps)


def _triton(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    return importlib.import_module(_TRITON).fused_rmsnorm(x, weight, eps)


def _gemma(x: Tensor, weight: Tensor, eps: float, unit_offset: int, residual: Tensor | None = None) -> Tensor:
    assert unit_offset
    kernels = importlib.import_module(_GEMMA)
    if residual is None:
        return kernels.gemma_rmsnorm(x, weight, eps)
    out, total = kernels.gemma_fused_add_rmsnorm(x, residual, weight, eps)
    residual.copy_(total)
    return out


def _entry(
    name: str,
    function: Callable[..., Any],
    unavailable: str | None,
    left_out: dict[str, str],
    **contract: Any,
) -> Entry:
    return Entry(
        "layer.rms_norm",
        function,
        name=f"norm.{name}",
        unavailable=unavailable,
        capturable=True,
        repeatable=True,
        left_out={
            **dict.fromkeys(("residual", "unit_offset"), "the kernel has no such argument"),
            **left_out,
        },
        **{**_DEFAULTS, **contract},
    )


def _cuda_entries() -> Iterator[Entry]:
    reasons = {
        "hidden": "each value costs two compilations with nvcc",
        "batch_invariant": "the size of the batch chooses how many threads sum a row",
        "float32": "the kernel takes only dtypes of 16 bits",
        "unaligned": "the launcher refuses rows that are not aligned to its vectors",
        "working_dtype": "the kernel normalises the sum as it has stored it",
    }
    contract: dict[str, Any] = {
        "dtypes": ["float16", "bfloat16"],
        "batch_invariant": False,
        "layouts": ["row_stride", "offset", "strided_output", "far"],
        # With these widths, several rows share a warp, a row ends within a warp, and a row fills its threads.
        "limits": {"tokens": {"min": 0}, "hidden": {"values": [80, 896, 4096]}},
    }
    yield _entry("rms", _rms, missing_kernel(_CUDA), reasons, **contract)
    yield _entry("fused_add", _fused_add, missing_kernel(_CUDA), reasons, working_dtype="input", **contract)


def entries(library: Installation) -> Iterator[Entry]:
    """The CUDA kernel with and without a residual, Grok's Triton kernel, and Gemma's for AMD GPUs."""
    if (library.wants("norm.rms") or library.wants("norm.fused_add")) and has_module(_CUDA):
        yield from _cuda_entries()
    if library.wants("norm.triton") and has_module(_TRITON):
        reasons = dict.fromkeys(("row_stride", "far"), "the kernel assumes that a row's stride is its width")
        # Each value of eps costs a compilation.
        yield _entry("triton", _triton, missing(_TRITON), reasons, layouts=["offset", "unaligned"], cases=100)
    if library.wants("norm.gemma") and has_module(_GEMMA):
        yield _entry(
            "gemma",
            _gemma,
            missing(_GEMMA),
            {"unit_offset": "the kernel always adds 1 to the weight"},
            limits={"tokens": {"min": 0}, "unit_offset": {"min": 1}},
            layouts=["row_stride", "offset", "unaligned", "far"],
        )
