"""Megatron Core's samplers, MoE routing and dispatch, KV cache and layers. See docs/adapters/megatron.md."""

from __future__ import annotations

from collections.abc import Iterator

import warpsift
from warpsift.adapters import Installation, Library

LIBRARY = Library(package="megatron.core", distribution="megatron-core", tested=("0.19.2", "0.21.0"))


def attach(library: Installation) -> Iterator[warpsift.Entry]:
    """Yields the entry points. It always imports megatron.core, which imports nearly all its submodules."""
    import megatron.core  # noqa: F401
    import torch

    from warpsift.adapters.megatron import (
        kv_append,
        layers,
        log_probs,
        moe,
        mtp,
        prefix,
        routing,
        sampling,
        without_gpu,
    )

    if not torch.cuda.is_available():
        library.notes.append(without_gpu.prepare())
    yield from sampling.entries()
    yield from routing.entries()
    yield from moe.entries()
    yield kv_append.entry()
    yield from prefix.entries()
    for prefix_of_names, module in (("log_probs.", log_probs), ("mtp.", mtp), ("layer.", layers)):
        if library.wants(prefix_of_names):
            yield from module.entries()
