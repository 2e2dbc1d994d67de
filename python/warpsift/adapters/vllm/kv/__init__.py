"""vLLM's paged KV cache. See docs/adapters/vllm-kv.md and vllm-attention.md."""

from __future__ import annotations

from collections.abc import Iterator

from warpsift import Entry
from warpsift.adapters import Installation
from warpsift.adapters.vllm.kv import attention, blocks, compiled, gather, manager, slots, writer


def entries(library: Installation) -> Iterator[Entry]:
    if library.wants("cuda.reshape_and_cache") or library.wants("cuda.concat_and_cache_mla"):
        yield from compiled.entries()
    if library.wants("kv.writer"):
        yield from writer.entries()
    if library.wants("kv.manager"):
        yield manager.entry()
    for part in (slots, blocks, gather, attention):
        yield from part.entries(library)
