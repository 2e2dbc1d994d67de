"""SGLang's samplers, top-k kernels, verifiers, MoE kernels and KV cache. See docs/adapters/sglang.md."""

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
        filters,
        jit,
        moe,
        radix_cache,
        sampler,
        selection,
        speculation,
        wheel,
        without_gpu,
        writers,
    )

    if not torch.cuda.is_available():
        library.notes.append(without_gpu.prepare())
    elif warpsift.device() == "cpu":
        wheel.stand_in()
    jit.keep_off_the_hang_clock()
    for family in (sampler, filters, selection, speculation, moe, writers, radix_cache):
        yield from family.entries(library)
