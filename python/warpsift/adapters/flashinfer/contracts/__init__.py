"""The ways in which FlashInfer's functions are called, and what each promises. Both routes share them."""

from __future__ import annotations

from collections.abc import Iterator

from warpsift.adapters.flashinfer.contracts import appends, filters, invariant, routers, samplers, selections
from warpsift.adapters.flashinfer.contracts.use import Use

__all__ = ["Use", "uses"]


def uses() -> Iterator[Use]:
    """Every entry point that some release has."""
    for family in (filters, selections, samplers, invariant, routers, appends):
        yield from family.uses()
