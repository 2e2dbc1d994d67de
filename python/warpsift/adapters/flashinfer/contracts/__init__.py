"""The ways in which FlashInfer's functions are called, and what each promises. Both routes share them."""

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
from warpsift.adapters.flashinfer.contracts.use import Use

__all__ = ["Use", "uses"]


def uses() -> Iterator[Use]:
    """Every entry point that some release has."""
    for family in (filters, selections, samplers, invariant, routers, appends, layers, attention):
        yield from family.uses()
