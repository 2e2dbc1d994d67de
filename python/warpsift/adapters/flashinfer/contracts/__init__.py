"""The entry points of FlashInfer and their contracts. The Python API and the headers share them."""

from __future__ import annotations

from collections.abc import Iterator

from warpsift.adapters.flashinfer.contracts import (
    appends,
    attention,
    filters,
    invariant,
    layers,
    routers,
    samplers,
    selections,
)
from warpsift.adapters.flashinfer.contracts.spec import EntrySpec

__all__ = ["EntrySpec", "specs"]


def specs() -> Iterator[EntrySpec]:
    """Yields every entry point that some release has."""
    for family in (filters, selections, samplers, invariant, routers, appends, layers, attention):
        yield from family.specs()
