"""vLLM's top-k and top-p, cache writer and KV cache manager. See docs/adapters/vllm.md."""

from __future__ import annotations

from collections.abc import Iterator

import warpsift
from warpsift.adapters import Installation, Library

LIBRARY = Library(
    package="vllm", distribution="vllm", tested=("0.26.0", "0.35.0"), cache_variables=("VLLM_CACHE_ROOT",)
)


def attach(library: Installation) -> Iterator[warpsift.Entry]:
    """Imports only the parts of vLLM that the selected entry points call: each takes seconds."""
    from warpsift.adapters.vllm import cache_manager, cache_writer, sampling, without_gpu

    if warpsift.device() == "cpu":
        library.notes.append(without_gpu.prepare())
    if library.wants("torch."):
        yield from sampling.torch_entries()
    if library.wants("triton."):
        yield from sampling.triton_entries()
    if library.wants("kv.writer"):
        yield cache_writer.entry()
    if library.wants("kv.manager"):
        yield cache_manager.entry()
