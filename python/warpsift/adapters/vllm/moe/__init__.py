"""vLLM's routers and MoE dispatch kernels. See docs/adapters/vllm-moe.md."""

from __future__ import annotations

from collections.abc import Iterator

from warpsift import Entry
from warpsift.adapters import Installation
from warpsift.adapters.vllm.moe import align, combine, permute, routing

_FAMILIES = {
    "route.": routing.torch_entries,
    "cuda.topk_s": routing.topk_entries,
    "cuda.grouped_topk": routing.grouped_entries,
    "cuda.moe_align_block_size": align.entries,
    "cuda.moe_permute": permute.compiled_entries,
    "cuda.moe_unpermute": combine.unpermute_entries,
    "cuda.moe_sum": combine.sum_entries,
    "moe.ep_scatter": permute.triton_entries,
    "moe.ep_gather": combine.gather_entries,
    "moe.fused_mul_sum": combine.mul_sum_entries,
}


def entries(library: Installation) -> Iterator[Entry]:
    for prefix, family in _FAMILIES.items():
        if library.wants(prefix):
            yield from family()
