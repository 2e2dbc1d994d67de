"""Reasons for `left_out` that several of Megatron's MoE entry points share."""

from __future__ import annotations

import warpsift

CONTIGUOUS = "the kernel ignores strides, and the engine's tensors are contiguous"
ATOMICS = "atomics decide the order"
TALL = "the kernel takes no other path above 8,192 tokens"
_INTERPRETER = "the run is in Triton's interpreter, which is slow and has no CUDA graphs"


def interpreter_limits(*keys: str) -> dict[str, str]:
    """The reasons for what only a run on the CPU leaves out."""
    return {} if warpsift.device() == "cuda" else dict.fromkeys(keys, _INTERPRETER)
