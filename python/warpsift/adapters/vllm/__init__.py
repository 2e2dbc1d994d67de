"""vLLM's samplers, MoE kernels, KV cache, attention and layer kernels. See docs/adapters/vllm.md."""

from __future__ import annotations

from collections.abc import Iterator

import warpsift
from warpsift.adapters import Installation, Library

LIBRARY = Library(
    package="vllm",
    distribution="vllm",
    tested=("0.26.0", "0.35.0", "0.36.0"),
    cache_variables=("VLLM_CACHE_ROOT",),
)


def attach(library: Installation) -> Iterator[warpsift.Entry]:
    """Imports only the parts of vLLM that the selected entry points call: each takes seconds."""
    from warpsift.adapters.vllm import extension, kv, layer, moe, sampler, selection, sources, without_gpu

    extension.prepare(library)
    library.cuda_sources = lambda: sources.by_entry(library)
    if warpsift.device() == "cpu":
        library.notes.append(without_gpu.prepare())
    for family in (sampler, selection, moe, kv, layer):
        yield from family.entries(library)
