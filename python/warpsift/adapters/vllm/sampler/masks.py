"""Top-k and top-p masks, in torch and in Triton."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Iterator
from typing import Any

from torch import Tensor

from warpsift import Entry
from warpsift.adapters._contracts import FLOATS, INDICES
from warpsift.adapters._imports import accepts, missing
from warpsift.adapters.vllm import without_gpu
from warpsift.adapters.vllm.sampler.common import NO_OUTPUT

_TORCH = "vllm.v1.sample.ops.topk_topp_sampler"
_TRITON = "vllm.v1.sample.ops.topk_topp_triton"
_SHARED: dict[str, Any] = {
    "in_place": True,
    "index_dtypes": INDICES,
    "non_finite": "tolerated",
    "top_k_ranks": "input",
    "top_p_edge": "reach",
}


def _sorted(logits: Tensor, top_k: Tensor | None = None, top_p: Tensor | None = None) -> Tensor:
    return importlib.import_module(_TORCH).apply_top_k_top_p_pytorch(logits, top_k, top_p)


def _unsorted(logits: Tensor, top_k: Tensor) -> Tensor:
    return importlib.import_module(_TORCH).apply_top_k_only(logits, top_k)


def _pivoted(logits: Tensor, **settings: Tensor) -> Tensor:
    mask = importlib.import_module(_TRITON).apply_top_k_top_p_triton
    top_k, top_p = settings.get("top_k"), settings.get("top_p")
    hints = {}
    if top_k is not None and top_p is not None and accepts(mask, "has_topp_only_rows"):
        # The engine reads this from its copy of the settings on the host.
        hints["has_topp_only_rows"] = bool(((top_k >= logits.shape[1]) & (top_p < 1)).any())
    return mask(without_gpu.as_cuda(logits), top_k, top_p, **hints)


def torch_entries() -> Iterator[Entry]:
    """The masks that vLLM uses where it has no Triton, and tests its Triton kernel against."""
    shared = {
        **_SHARED,
        "unavailable": missing(_TORCH),
        "dtypes": FLOATS,
        "layouts": ["row_stride", "offset", "far"],
        "top_k_ties": "keep_all",
        "subnormals": "exact",
    }
    left_out = {**NO_OUTPUT, "top_k_range": "the engine lowers k to the vocabulary, and a larger one fails"}
    yield Entry(
        "sampler.filter",
        _unsorted,
        name="torch.top_k_only",
        repeatable=True,
        batch_invariant=True,
        left_out={
            **left_out,
            "capturable": "it reads the largest k on the host",
            "empty_batch": "an empty batch has no largest k",
        },
        **shared,
    )
    yield Entry(
        "sampler.filter",
        _sorted,
        name="torch.top_k_top_p",
        top_p_ties="any_order",
        top_p_ranks="input",
        zero_top_p="keeps_max",
        working_dtype="input",
        accumulator="input",
        empty_batch="allowed",
        capturable=True,
        left_out={
            **left_out,
            **dict.fromkeys(
                ("repeatable", "batch_invariant"), "on a GPU, cumsum adds a lone row in no fixed order"
            ),
        },
        **shared,
    )


def triton_entries() -> Iterator[Entry]:
    """Yields an entry point for each set of arguments, since each set takes different paths."""
    unavailable = missing(_TRITON)
    module = sys.modules.get(_TRITON)
    # Since 0.36.0 one persistent kernel serves every shape.
    persistent = hasattr(module, "_filter_kernel")
    left_out = {
        **NO_OUTPUT,
        **dict.fromkeys(("float16", "bfloat16"), "it asserts that the logits are float32"),
        "zero_top_p": "vLLM refuses a request with a top_p of 0",
    }
    if persistent:
        left_out["vocab"] = "vLLM uses its torch masks for a vocabulary of 1, or of 2^20 or more"
    for arguments in (["top_k"], ["top_p"], ["top_k", "top_p"]):
        adds_mass = "top_p" in arguments
        reasons = dict(left_out)
        if adds_mass:
            reasons["batch_invariant"] = "the number of rows decides how a row's mass is split up and added"
        if adds_mass and persistent:
            reasons["repeatable"] = "it adds mass with atomics"
        if len(arguments) == 2 and module and accepts(module.apply_top_k_top_p_triton, "has_topp_only_rows"):
            reasons["capturable"] = "the host tells it whether some row has top-p alone"
        yield Entry(
            "sampler.filter",
            _pivoted,
            name=f"triton.{'_'.join(arguments)}",
            unavailable=unavailable,
            arguments=arguments,
            top_k_ties="lowest_index",
            top_k_range="any",
            top_p_one="keeps_all",
            empty_batch="allowed",
            capturable="capturable" not in reasons,
            repeatable="repeatable" not in reasons,
            batch_invariant=not adds_mass,
            layouts=["row_stride", "offset", "far"],
            limits={"vocab": {"min": 2, "max": 2**20 - 1}} if persistent else {},
            # The persistent kernel compiles once, but keeps a workspace for each vocabulary.
            recompiles_on=["vocab"] if persistent else ["vocab", "rows"],
            left_out=reasons,
            **_SHARED,
        )
