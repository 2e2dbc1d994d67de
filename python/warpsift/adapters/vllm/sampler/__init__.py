"""vLLM's masks, samplers and rejection samplers. See docs/adapters/vllm-sampler.md."""

from __future__ import annotations

from collections.abc import Iterator

from warpsift import Entry
from warpsift.adapters import Installation
from warpsift.adapters.vllm.sampler import fused, logprobs, masks, processors, runner, speculation


def entries(library: Installation) -> Iterator[Entry]:
    if library.wants("torch."):
        yield from masks.torch_entries()
    if library.wants("triton."):
        yield from masks.triton_entries()
    if library.wants("runner_v2."):
        yield from runner.entries()
    if library.wants("flashinfer."):
        yield from fused.entries()
    if library.wants("rejection."):
        yield from speculation.entries()
    for part in (processors, logprobs):
        yield from part.entries(library)
