"""The kernels that convert activations to float8 with computed scales."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from warpsift import Entry
from warpsift.adapters import Installation
from warpsift.adapters._contracts import FLOATS
from warpsift.adapters._imports import missing
from warpsift.adapters.vllm import extension
from warpsift.adapters.vllm.common import OWN_OUTPUTS, PURE, ROW_LAYOUTS

_MODULE = "vllm.model_executor.layers.quantization.utils.fp8_utils"
_DENSE = ["offset", "unaligned"]
_DENSE_OUTPUT = {"strided_output": "the kernel writes dense rows"}
_STRIDES = ("row_stride", "far")


class _ClaimsStrides(Tensor):  # type: ignore[misc]
    def is_contiguous(self) -> bool:
        return False


def _by_group(
    x: Tensor, group_size: int, power_of_two: int, quantized: Tensor, by_column: bool = False
) -> Tensor:
    from vllm.model_executor.layers.quantization.utils.fp8_utils import per_token_group_quant_fp8

    order = {"column_major_scales": by_column, "tma_aligned_scales": by_column}
    return per_token_group_quant_fp8(x, group_size, out_q=quantized, use_ue8m0=bool(power_of_two), **order)[1]


def _by_group_in_triton(
    x: Tensor, group_size: int, power_of_two: int, quantized: Tensor, by_column: bool = False
) -> Tensor:
    """The wrapper launches Triton only for an input that is not contiguous."""
    return _by_group(x.as_subclass(_ClaimsStrides), group_size, power_of_two, quantized, by_column)


def _by_token(x: Tensor, quantized: Tensor, peak_limit: Tensor | None = None) -> Tensor:
    from vllm import _custom_ops as ops

    return ops.scaled_fp8_quant(x, scale_ub=peak_limit, use_per_token_if_dynamic=True, output=quantized)[1]


def _silu_by_column(gate_up: Tensor, group_size: int, power_of_two: int, quantized: Tensor) -> Tensor:
    from vllm.model_executor.layers.quantization.utils import fp8_utils

    launch = fp8_utils.silu_mul_per_token_group_quant_fp8_colmajor
    return launch(gate_up, quantized, bool(power_of_two), group_size=group_size)[1]


def _silu_packed(gate_up: Tensor, group_size: int, power_of_two: int, quantized: Tensor) -> Tensor:
    """Each int32 of the result holds the biased exponents of four scales."""
    from vllm.model_executor.layers.quantization.utils.fp8_utils import silu_mul_quant_fp8_packed_triton

    packed = silu_mul_quant_fp8_packed_triton(gate_up, group_size, quantized)[1]
    group = torch.arange(quantized.shape[1] // group_size, dtype=torch.int32, device=packed.device)
    return ((packed[:, group // 4] >> group % 4 * 8 & 255) << 23).view(torch.float32)


def _silu_by_block(gate_up: Tensor, group_size: int, by_column: bool = False) -> Any:
    from vllm import _custom_ops as ops

    return ops.silu_and_mul_per_block_quant(gate_up, group_size, torch.float8_e4m3fn, None, by_column)


def _entry(name: str, kernel: Callable[..., Any], left_out: dict[str, str], **contract: Any) -> Entry:
    shared: dict[str, Any] = {"dtypes": FLOATS, "working_dtype": "float32", **PURE}
    reasons = dict.fromkeys(("peak_limit", "power_of_two"), "the wrapper does not take it") | left_out
    return Entry("layer.quantize", kernel, name=name, left_out=reasons, **shared | contract)


def _in_both_orders(
    name: str, kernel: Callable[..., Any], left_out: dict[str, str], **contract: Any
) -> Iterator[Entry]:
    """Yields two entry points: with row-major scales, and with the column-major ones of DeepGEMM."""
    yield _entry(name, kernel, left_out, **contract)
    yield _entry(f"{name}_columns", functools.partial(kernel, by_column=True), left_out, **contract)


def _triton_entries() -> Iterator[Entry]:
    unavailable = missing(_MODULE)
    yield from _in_both_orders(
        "layer.quantize.groups",
        _by_group_in_triton,
        _DENSE_OUTPUT,
        unavailable=unavailable,
        layouts=ROW_LAYOUTS,
        limits={"tokens": {"min": 0}},
        recompiles_on=["group_size"],
    )
    left_out = {
        **_DENSE_OUTPUT,
        **dict.fromkeys(_STRIDES, "the kernel reads dense rows"),
        "group_size": "the engine has these sizes, and a tile must be a power of two",
        "working_dtype": "it rounds the activation to 16 bits, as the unfused kernels do",
    }
    shared: dict[str, Any] = {"unavailable": unavailable, "layouts": _DENSE, "working_dtype": "input"}
    sizes = {"group_size": {"values": [32, 128]}}
    yield _entry(
        "layer.quantize.silu_columns",
        _silu_by_column,
        {**left_out, "tokens": "the wrapper asserts that the group size, mostly 128, divides them"},
        limits={"tokens": {"min": 0, "multiple_of": 128}, **sizes},
        **shared,
    )
    yield _entry(
        "layer.quantize.silu_packed",
        _silu_packed,
        left_out
        | dict.fromkeys(("float32", "float16"), "it rounds the activation to bfloat16 for any input"),
        dtypes=["bfloat16"],
        limits={"tokens": {"min": 0}, "power_of_two": {"min": 1}, **sizes},
        recompiles_on=["groups"],
        **shared,
    )


def _compiled_entries(library: Installation) -> Iterator[Entry]:
    op = "dynamic_per_token_scaled_fp8_quant"
    if library.wants(f"cuda.{op}"):
        yield _entry(
            f"cuda.{op}",
            _by_token,
            {"groups": "it has one scale for each token"},
            unavailable=extension.missing_wrapped_op(f"_C::{op}"),
            layouts=[*ROW_LAYOUTS, "strided_output"],
            limits={"groups": {"max": 1}},
        )
    op = "per_token_group_fp8_quant"
    if library.wants(f"cuda.{op}"):
        yield from _in_both_orders(
            f"cuda.{op}",
            _by_group,
            _DENSE_OUTPUT | dict.fromkeys(_STRIDES, "the wrapper gives strided rows to Triton"),
            unavailable=extension.missing_op(f"_C::{op}") or missing(_MODULE),
            layouts=_DENSE,
        )
    op = "silu_and_mul_per_block_quant"
    if library.wants(f"cuda.{op}"):
        yield from _in_both_orders(
            f"cuda.{op}",
            _silu_by_block,
            {
                **OWN_OUTPUTS,
                **dict.fromkeys((*_STRIDES, "float32"), "the op refuses it"),
                "group_size": "the op refuses other sizes",
                "peak_limit": "its scale_ub bounds the scale, and not the largest magnitude",
            },
            unavailable=extension.missing_wrapped_op(f"_C::{op}"),
            dtypes=["float16", "bfloat16"],
            layouts=_DENSE,
            limits={"group_size": {"values": [64, 128]}},
        )


def entries(library: Installation) -> Iterator[Entry]:
    if library.wants("layer.quantize"):
        yield from _triton_entries()
    yield from _compiled_entries(library)
