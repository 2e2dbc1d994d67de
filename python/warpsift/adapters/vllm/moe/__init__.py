"""vLLM's routers and MoE dispatch kernels. See docs/adapters/vllm-moe.md."""

from __future__ import annotations

from collections.abc import Iterator

from warpsift import Entry
from warpsift.adapters import Installation
from warpsift.adapters.vllm.moe import routing


def entries(library: Installation) -> Iterator[Entry]:
    if library.wants("route."):
        yield routing.entry()
