"""vLLM's samplers, router, cache writer and KV cache manager. See docs/adapters/vllm.md."""

from __future__ import annotations

from collections.abc import Iterator

import warpsift
from warpsift.adapters import Installation, Library

LIBRARY = Library(
    package="vllm", distribution="vllm", tested=("0.26.0", "0.35.0"), cache_variables=("VLLM_CACHE_ROOT",)
)


def attach(library: Installation) -> Iterator[warpsift.Entry]:
    """Imports only the parts of vLLM that the selected entry points call: each takes seconds."""
    from warpsift.adapters.vllm import (
        cache_manager,
        cache_writer,
        routing,
        runner_sampling,
        sampling,
        speculation,
        without_gpu,
    )

    if warpsift.device() == "cpu":
        library.notes.append(without_gpu.prepare())
    if library.wants("torch."):
        yield from sampling.torch_entries()
    if library.wants("triton."):
        yield from sampling.triton_entries()
    if library.wants("runner_v2."):
        yield from runner_sampling.entries()
    if library.wants("rejection."):
        yield from speculation.entries()
    if library.wants("route."):
        yield routing.entry()
    if library.wants("kv.writer"):
        yield from cache_writer.entries()
    if library.wants("kv.manager"):
        yield cache_manager.entry()
