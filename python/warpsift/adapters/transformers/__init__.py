"""The logits processors, MoE routers and layers of transformers. See docs/adapters/transformers.md."""

from __future__ import annotations

from collections.abc import Iterator

import warpsift
from warpsift.adapters import Installation, Library

LIBRARY = Library(
    package="transformers", distribution="transformers", tested=("5.17.0",), source_folders=("src", ".")
)


def attach(library: Installation) -> Iterator[warpsift.Entry]:
    """Imports the models only if a router or a layer may be selected: that takes seconds."""
    from warpsift.adapters.transformers import layers, processors, routers, warpers

    yield from warpers.entries()
    if library.wants("router."):
        yield from routers.entries()
    yield from processors.entries()
    if library.wants("layer."):
        yield from layers.entries()
