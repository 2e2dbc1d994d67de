"""The kernels that convert activations to float8, with a scale for each token or group."""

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

_FP8 = "sglang.kernels.ops.quantization.fp8_kernel"
_INDEXER = "sglang.kernels.ops.quantization.act_quant_triton"
_SILU = "sglang.kernels.ops.activation.silu_mul_fp8_group_quant"

_HALVES = ["float16", "bfloat16"]
_RETURNS = ["quantized", "scales"]
_COMPILES = "each value costs a compilation"


def _token(x: Tensor, quantized: Tensor, scales: Tensor) -> None:
    importlib.import_module(_FP8).sglang_per_token_quant_fp8(x, output_q=quantized, output_s=scales)


def _group(x: Tensor, group_size: int, power_of_two: int, quantized: Tensor, scales: Tensor) -> None:
    importlib.import_module(_FP8).sglang_per_token_group_quant_fp8(
        x, group_size, scale_ue8m0=bool(power_of_two), output_q=quantized, output_s=scales
    )


def _group_by_columns(x: Tensor, group_size: int) -> Any:
    """The layout of scales that DeepGEMM takes on Hopper."""
    return importlib.import_module(_FP8).sglang_per_token_group_quant_fp8(
        x, group_size, column_major_scales=True, scale_tma_aligned=True
    )


def _silu(gate_up: Tensor, group_size: int, quantized: Tensor, scales: Tensor) -> None:
    importlib.import_module(_FP8).sglang_per_token_group_quant_fp8(
        gate_up, group_size, fuse_silu_and_mul=True, output_q=quantized, output_s=scales
    )


def _group_triton(x: Tensor, group_size: int, quantized: Tensor, scales: Tensor) -> None:
    importlib.import_module(_FP8)._per_token_group_quant_8bit_raw(
        x, group_size, output_q=quantized, output_s=scales
    )


def _indexer(x: Tensor, group_size: int, power_of_two: int) -> Any:
    return importlib.import_module(_INDEXER).act_quant(x, group_size, "ue8m0" if power_of_two else None)


def _silu_triton(gate_up: Tensor, group_size: int) -> Any:
    return importlib.import_module(_SILU).silu_mul_fp8_group_quant(gate_up, False, group_size)


def _entry(
    name: str,
    function: Callable[..., Any],
    unavailable: str | None,
    left_out: dict[str, str],
    **contract: Any,
) -> Entry:
    defaults = {"dtypes": FLOATS, "layouts": ["offset"], "working_dtype": "float32"}
    return Entry(
        "layer.quantize",
        function,
        name=f"quantize.{name}",
        unavailable=unavailable,
        capturable=True,
        repeatable=True,
        batch_invariant=True,
        left_out={
            **dict.fromkeys(
                ("x", "gate_up", "peak_limit", "power_of_two"), "the kernel has no such argument"
            ),
            **dict.fromkeys(("row_stride", "strided_output", "far"), "the wrapper takes contiguous tensors"),
            "unaligned": "the kernel loads whole vectors",
            "working_dtype": "the kernel rounds SiLU and its product as the separate kernels would",
            "group_size": _COMPILES,
            **left_out,
        },
        **{**defaults, **contract},
    )


def _cuda_entries() -> Iterator[Entry]:
    unavailable = missing_kernel(_FP8)
    yield _entry(
        "token",
        _token,
        unavailable,
        {
            "groups": "a row has one scale",
            "group_size": "the launcher refuses rows whose length is not a multiple of 4",
            "empty_batch": "the launcher refuses it",
        },
        limits={"tokens": {"min": 1}, "groups": {"max": 1}, "group_size": {"multiple_of": 4}},
    )
    reasons = {
        "float32": "the wrapper documents only inputs of 16 bits",
        "groups": "the wrapper hands a single group to the kernel of quantize.token",
        "offset": "the launcher refuses rows that are not aligned to 32 bytes",
        "power_of_two": "quantize.group tests it",
    }
    limits = {"tokens": {"min": 0}, "groups": {"min": 2}, "group_size": {"values": [32, 128]}}
    contract: dict[str, Any] = {"dtypes": _HALVES, "layouts": [], "limits": limits}
    yield _entry("group", _group, unavailable, reasons, **contract)
    yield _entry("group_by_columns", _group_by_columns, unavailable, reasons, returns=_RETURNS, **contract)
    yield _entry("silu", _silu, unavailable, reasons, working_dtype="input", **contract)


def entries(library: Installation) -> Iterator[Entry]:
    """The CUDA kernels of float8 layers, their Triton versions for AMD GPUs, and the indexer's kernel."""
    if not library.wants("quantize.") or not has_module(_INDEXER):
        return
    unaligned = ["offset", "unaligned"]
    any_batch = {"tokens": {"min": 0}}
    limits = {**any_batch, "group_size": {"values": [32, 64, 128]}}
    yield from _cuda_entries()
    yield _entry("group_triton", _group_triton, missing(_FP8), {}, layouts=unaligned, limits=any_batch)
    yield _entry(
        "indexer", _indexer, missing(_INDEXER), {}, returns=_RETURNS, layouts=unaligned, limits=limits
    )
    if has_module(_SILU):
        yield _entry(
            "silu_triton",
            _silu_triton,
            missing(_SILU),
            dict.fromkeys(("float32", "float16"), "the kernel rounds to bfloat16 whatever its input"),
            returns=_RETURNS,
            dtypes=["bfloat16"],
            layouts=[*unaligned, "row_stride", "far"],
            limits=limits,
            working_dtype="input",
        )
