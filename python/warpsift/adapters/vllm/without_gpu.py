"""All that the adapter changes so that vLLM's CUDA build runs on the CPU."""

from __future__ import annotations

import torch


def prepare() -> str:
    """Call before anything else imports vLLM. Returns a note for the report."""
    import vllm.platforms
    from vllm.platforms.cpu import CpuPlatform

    # Left alone, vLLM finds no platform, or finds a GPU that this run does not use.
    vllm.platforms.current_platform = CpuPlatform()
    # The cache writer sizes its tiles by this.
    torch.cuda.get_device_capability = lambda device=None: (9, 0)
    return "vLLM ran on its CPU platform, told that the compute capability is 9.0."
