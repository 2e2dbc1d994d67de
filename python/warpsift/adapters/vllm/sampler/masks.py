"""Top-k and top-p masks, in torch and in Triton."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from torch import Tensor

import warpsift
from warpsift import Entry
from warpsift.adapters._imports import missing

# The sampler casts logits to float32 before it masks them.
_SHARED: dict[str, Any] = {"in_place": True, "top_p_edge": "reach"}


def _sorted(logits: Tensor, top_k: Tensor | None = None, top_p: Tensor | None = None) -> Tensor:
    from vllm.v1.sample.ops.topk_topp_sampler import apply_top_k_top_p_pytorch

    return apply_top_k_top_p_pytorch(logits, top_k, top_p)


def _unsorted(logits: Tensor, top_k: Tensor) -> Tensor:
    from vllm.v1.sample.ops.topk_topp_sampler import apply_top_k_only

    return apply_top_k_only(logits, top_k)


def _pivoted(logits: Tensor, **settings: Tensor) -> Tensor:
    from vllm.v1.sample.ops.topk_topp_triton import apply_top_k_top_p_triton

    return apply_top_k_top_p_triton(logits, settings.get("top_k"), settings.get("top_p"))


def torch_entries() -> Iterator[Entry]:
    """The masks that vLLM uses where it has no Triton, and tests its Triton kernel against."""
    shared = {
        **_SHARED,
        "unavailable": missing("vllm.v1.sample.ops.topk_topp_sampler"),
        "layouts": ["row_stride", "offset"],
        "top_k_ties": "keep_all",
    }
    yield Entry("sampler.filter", _unsorted, name="torch.top_k_only", **shared)
    yield Entry(
        "sampler.filter",
        _sorted,
        name="torch.top_k_top_p",
        top_p_ties="any_order",
        top_p_ranks="input",
        **shared,
    )


def triton_entries() -> Iterator[Entry]:
    """One for each set of arguments, since each compiles to a different kernel."""
    interpreted = warpsift.device() == "cpu"
    unavailable = missing("vllm.v1.sample.ops.topk_topp_triton")
    for arguments in (["top_k"], ["top_p"], ["top_k", "top_p"]):
        yield Entry(
            "sampler.filter",
            _pivoted,
            name=f"triton.{'_'.join(arguments)}",
            unavailable=unavailable,
            cases=100 if interpreted else None,
            arguments=arguments,
            limits={"rows": {"max": 4}, "elements": {"max": 40_000}} if interpreted else {},
            # Each layout doubles the compilations. vLLM's logits start aligned, and the third entry point,
            # the slowest to compile, finds its rows with the same lines as the other two.
            layouts=["row_stride"] if interpreted or len(arguments) == 1 else [],
            recompiles_on=[] if interpreted else ["vocab", "rows"],
            top_k_ties="lowest_index",
            **_SHARED,
        )
