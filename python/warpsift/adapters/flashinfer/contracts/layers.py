"""The RMS norms, the rotary embedding and the positions of new tokens."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from warpsift.adapters._contracts import FLOATS, INDICES
from warpsift.adapters.flashinfer.contracts.spec import HALVES, EntrySpec

_SHARED: dict[str, Any] = {
    "dtypes": list(HALVES),
    "working_dtype": "float32",
    "capturable": True,
    "repeatable": True,
    "batch_invariant": True,
}
_REASONS = {"float32": "its bindings refuse float32"}
_NORM_LAYOUTS = ["row_stride", "offset", "strided_output"]
_ROPE = "apply_rope_with_cos_sin_cache_inplace"


def specs() -> Iterator[EntrySpec]:
    yield from _norm("rmsnorm", ["unit_offset"], {})
    yield from _norm("qk_rmsnorm", [], {})
    yield from _norm("fused_add_rmsnorm", ["residual", "unit_offset"], {"hidden": {"max": 32768}})
    yield from _triton_norms()
    yield from _rope()
    yield _positions()


def _shown_by(function: str, *keys: str) -> dict[str, str]:
    return dict.fromkeys(keys, f"the kernel fails on it, which {function}.edge_cases shows")


def _norm(function: str, arguments: list[str], limits: dict[str, Any]) -> Iterator[EntrySpec]:
    contract = {**_SHARED, "arguments": arguments, "layouts": _NORM_LAYOUTS}
    reasons = {**_REASONS, **_shown_by(function, "unaligned", "far", "empty_batch")}
    if "hidden" in limits:
        reasons["hidden"] = "the kernel keeps a row in shared memory, as float32"
    rows = EntrySpec(
        function, "rows", "layer.rms_norm", {**contract, "limits": {**limits, "tokens": {"min": 1}}}, reasons
    )
    edges = {"layouts": [*_NORM_LAYOUTS, "unaligned", "far"], "limits": {**limits, "tokens": {"min": 0}}}
    yield from (rows, rows.but("edge_cases", edges))


def _triton_norms() -> Iterator[EntrySpec]:
    """The kernel is compiled for each eps, as well as for each power of two that holds a row."""
    contract = {
        **_SHARED,
        "dtypes": FLOATS,
        "layouts": [*_NORM_LAYOUTS, "unaligned", "far"],
        "limits": {"tokens": {"min": 0}, "hidden": {"max": 32768}},
        "recompiles_on": ["hidden"],
    }
    reasons = {"hidden": "one program holds a whole row"}
    yield EntrySpec("triton_rms_norm", "rows", "layer.rms_norm", contract, reasons)
    dense = {**contract, "arguments": ["residual"], "layouts": ["offset", "unaligned", "strided_output"]}
    reasons = reasons | dict.fromkeys(
        ("row_stride", "far"), "it asserts that x and the residual have one stride"
    )
    yield EntrySpec("triton_rms_norm_add_residual", "rows", "layer.rms_norm", dense, reasons)


def _positions() -> EntrySpec:
    contract = {
        "arguments": ["query_starts", "positions", "token_requests"],
        "index_dtypes": ["int32"],
        "layouts": ["row_stride", "offset", "unaligned", "strided_output", "far"],
        "limits": {"tokens": {"min": 0}},
        "capturable": True,
        "repeatable": True,
        "batch_invariant": True,
    }
    return EntrySpec(
        "get_batch_indices_positions",
        "given_outputs",
        "kv.slots",
        contract,
        {"int64": "it refuses outputs other than int32"},
    )


def _rope() -> Iterator[EntrySpec]:
    layouts = ["row_stride", "offset"]
    usual = {
        "head_size": {"values": [64, 128, 256, 512]},
        "rotary_size": {"multiple_of": 32},
        "tokens": {"min": 1},
    }
    contract = {
        **_SHARED,
        "arguments": ["cos_sin_float32", "interleaved", "key"],
        "index_dtypes": INDICES,
        "layouts": layouts,
        "contiguous": ["cos_sin_float32"],
        "limits": usual,
    }
    reasons = {
        **_REASONS,
        **_shown_by(_ROPE, "unaligned", "far", "empty_batch"),
        "inner_strides": "it takes a token's heads as one row",
        "contiguous": "its bindings refuse a table that is not contiguous",
    }
    sizes = dict.fromkeys(("head_size", "rotary_size"), f"{_ROPE}.any_sizes tests the other sizes")
    heads = EntrySpec(_ROPE, "usual_heads", "layer.rope", contract, reasons | sizes)
    yield heads
    # These widths go to another kernel.
    yield heads.but(
        "other_heads", {"limits": usual | {"head_size": {"values": [32, 48, 80, 96, 112, 160, 192, 576]}}}
    )
    yield EntrySpec(_ROPE, "any_sizes", "layer.rope", {**contract, "limits": {"tokens": {"min": 1}}}, reasons)
    yield heads.but(
        "edge_cases", {"layouts": [*layouts, "unaligned", "far"], "limits": usual | {"tokens": {"min": 0}}}
    )
