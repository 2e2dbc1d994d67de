"""vLLM's cache writers and KV cache manager. See docs/adapters/vllm-kv.md."""

from __future__ import annotations

from collections.abc import Iterator

from warpsift import Entry
from warpsift.adapters import Installation
from warpsift.adapters.vllm.kv import compiled, manager, writer


def entries(library: Installation) -> Iterator[Entry]:
    if library.wants("cuda.reshape_and_cache") or library.wants("cuda.concat_and_cache_mla"):
        yield from compiled.entries()
    if library.wants("kv.writer"):
        yield from writer.entries()
    if library.wants("kv.manager"):
        yield manager.entry()
