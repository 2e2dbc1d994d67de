"""SGLang's router and MoE dispatch kernels. See docs/adapters/sglang-moe.md."""

from __future__ import annotations

from collections.abc import Iterator

from warpsift import Entry
from warpsift.adapters import Installation
from warpsift.adapters.sglang.moe import align, combine, gate, permute

_FAMILIES = {
    "moe.gate.": gate.entries,
    "moe.align.": align.entries,
    "moe.permute.": permute.entries,
    "moe.combine.": combine.entries,
}


def entries(library: Installation) -> Iterator[Entry]:
    for prefix, family in _FAMILIES.items():
        if library.wants(prefix):
            yield from family()
