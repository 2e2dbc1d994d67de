"""SGLang's kernels for sampling, verification, MoE, the KV cache and layers. See docs/adapters/sglang.md."""

from __future__ import annotations

from collections.abc import Iterator

import warpsift
from warpsift.adapters import Installation, Library

LIBRARY = Library(
    package="sglang",
    distribution="sglang",
    tested=("0.5.23", "1.0.1"),
    source_folders=("python", "."),
    cache_variables=("SGLANG_CACHE_DIR", "SGLANG_JIT_CACHE_DIR"),
)


def attach(library: Installation) -> Iterator[warpsift.Entry]:
    """Imports only the parts of SGLang that the selected entry points call: each takes seconds."""
    import torch

    from warpsift.adapters.sglang import (
        attention,
        filters,
        jit,
        logits,
        moe,
        movers,
        norms,
        quantizers,
        radix_cache,
        rotary,
        sampler,
        selection,
        slots,
        speculation,
        wheel,
        without_gpu,
        writers,
    )

    if not torch.cuda.is_available():
        library.notes.append(without_gpu.prepare())
    elif warpsift.device() == "cpu":
        wheel.stand_in()
    jit.exempt_from_hang_timeout()
    sampling = (sampler, filters, selection, speculation, logits)
    cache = (writers, radix_cache, slots, movers, attention)
    for family in (*sampling, moe, *cache, quantizers, norms, rotary):
        yield from family.entries(library)
