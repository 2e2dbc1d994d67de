"""vLLM's RMS norms, rotary embeddings and float8 quantisers. See docs/adapters/vllm-layers.md."""

from __future__ import annotations

from collections.abc import Iterator

from warpsift import Entry
from warpsift.adapters import Installation
from warpsift.adapters.vllm.layer import norm, quantize, rope


def entries(library: Installation) -> Iterator[Entry]:
    for part in (norm, rope, quantize):
        yield from part.entries(library)
