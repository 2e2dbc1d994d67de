"""Attention over a paged cache. FlashInfer compiles a module for each dtype, head size and kind of score."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from warpsift.adapters.flashinfer.contracts.spec import HALVES, EntrySpec

# cuda/model/attention.cuh compiles the same modules.
_MODULES = {
    "plain": ("bfloat16", 128, []),
    "window": ("float16", 64, ["window"]),
    "soft_cap": ("bfloat16", 256, ["window", "soft_cap"]),
}
_SHARED: dict[str, Any] = {
    "index_dtypes": ["int32"],
    "layouts": ["row_stride", "inner_strides", "hnd", "offset", "far"],
    "contiguous": ["block_table"],
    "omissible": ["lse"],
    "table_padding": "sentinel",
    "working_dtype": "input",
    "repeatable": True,
}
_ONE_MODULE = "each dtype and head size needs its own compilation, so a variant tests only one"
_REASONS = {
    **dict.fromkeys((*HALVES, "head_size"), _ONE_MODULE),
    "float32": "its kernels take 16-bit queries",
    "int64": "its bindings refuse int64 indices",
    "contiguous": "FlashInfer never sees the block table, from which the adapter makes its lists of pages",
    "unaligned": "its kernels copy 16 bytes at a time",
    "strided_output": "its kernels take no strides for their outputs",
    "empty_batch": "an engine plans no step without requests",
    "capturable": "the plan reads the lengths on the host",
    "batch_invariant": "the plan splits a sequence according to the load of the whole batch",
}


def specs() -> Iterator[EntrySpec]:
    """The variants with keywords exist only in the Python API."""
    groups = {"group": {"values": [1, 2, 3, 4, 6, 8]}}
    why = {"group": "the kernel is compiled for these groups only"}
    decodes = [_spec("batch_decode", variant, [], groups, why) for variant in _MODULES]
    yield from decodes
    yield decodes[0].but("graph_plan", use_cuda_graph=True)
    yield _spec("batch_decode", "plain", [], {}, {}).but("tensor_cores", use_tensor_cores=True)
    prefills = [_spec("batch_prefill", variant, ["query_starts"], {}, {}) for variant in _MODULES]
    yield from prefills
    yield prefills[0].but("graph_plan", use_cuda_graph=True)
    yield prefills[0].but("fa3", backend="fa3")
    yield prefills[1].but("fa3_window", backend="fa3")


def _spec(
    function: str, variant: str, arguments: list[str], limits: dict[str, Any], reasons: dict[str, str]
) -> EntrySpec:
    dtype, head_size, settings = _MODULES[variant]
    contract = {
        **_SHARED,
        "dtypes": [dtype],
        "arguments": [*arguments, *settings, "lse"],
        "limits": {"tokens": {"min": 1}, "head_size": {"values": [head_size]}, **limits},
    }
    return EntrySpec(function, variant, "kv.attend", contract, {**_REASONS, **reasons})
