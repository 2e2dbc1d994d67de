"""Reasons for `left_out` that several of Megatron's MoE entry points share."""

from __future__ import annotations

CONTIGUOUS = "the kernel ignores strides, and the engine's tensors are contiguous"
ATOMICS = "atomics decide the order"
MANY_TOKENS = "the kernel takes no other path above 8,192 tokens"
