"""The RMS norms: two compiled ops, and the Triton kernel of the batch-invariant mode."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from torch import Tensor

from warpsift import Entry
from warpsift.adapters import Installation
from warpsift.adapters._contracts import FLOATS
from warpsift.adapters._imports import has_module, missing
from warpsift.adapters.vllm import extension
from warpsift.adapters.vllm.common import OWN_OUTPUTS, PURE, ROW_LAYOUTS

_INVARIANT = "vllm.model_executor.determinism.batch_invariant"


def _invariant(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    from vllm.model_executor.determinism.batch_invariant import rms_norm_batch_invariant

    return rms_norm_batch_invariant(x, weight, eps)


def _plain(x: Tensor, weight: Tensor, eps: float, out: Tensor) -> None:
    from vllm import _custom_ops as ops

    ops.rms_norm(out, x, weight, eps)


def _fused_add(x: Tensor, residual: Tensor, weight: Tensor, eps: float) -> Tensor:
    from vllm import _custom_ops as ops

    ops.fused_add_rms_norm(x, residual, weight, eps)
    return x


def _entry(name: str, kernel: Callable[..., Any], left_out: dict[str, str], **contract: Any) -> Entry:
    shared: dict[str, Any] = {
        "dtypes": FLOATS,
        "layouts": ROW_LAYOUTS,
        "working_dtype": "float32",
        **PURE,
        "batch_invariant": False,
    }
    reasons = {
        "unit_offset": "a Gemma layer adds the 1 before it calls a kernel",
        "residual": "cuda.fused_add_rms_norm adds one",
        "batch_invariant": "the size of a thread block depends on the number of tokens",
    }
    return Entry("layer.rms_norm", kernel, name=name, left_out=reasons | left_out, **shared | contract)


def _plain_entries() -> Iterator[Entry]:
    """A misaligned row makes the GPU fault, so such rows get their own entry point."""
    name, unavailable = "cuda.rms_norm", extension.missing_wrapped_op("_C::rms_norm")
    left_out = {
        "strided_output": "the op refuses an output that is not contiguous",
        "unaligned": f"{name}_unaligned tests it",
    }
    yield _entry(name, _plain, left_out, unavailable=unavailable, layouts=["row_stride", "offset", "far"])
    yield _entry(f"{name}_unaligned", _plain, left_out, unavailable=unavailable)


def entries(library: Installation) -> Iterator[Entry]:
    if library.wants("layer.rms_norm") and has_module(_INVARIANT):
        yield _entry(
            "layer.rms_norm",
            _invariant,
            OWN_OUTPUTS,
            unavailable=missing(_INVARIANT),
            limits={"tokens": {"min": 0}},
            batch_invariant=True,
        )
    if library.wants("cuda.rms_norm"):
        yield from _plain_entries()
    if library.wants("cuda.fused_add_rms_norm"):
        yield _entry(
            "cuda.fused_add_rms_norm",
            _fused_add,
            {
                "strided_output": "the result replaces x",
                "in_place": "the result replaces x",
                "working_dtype": "it normalises the sum as the residual stores it",
            },
            unavailable=extension.missing_wrapped_op("_C::fused_add_rms_norm"),
            working_dtype="input",
            in_place=True,
        )
