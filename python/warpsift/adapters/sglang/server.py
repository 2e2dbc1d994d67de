"""The process-wide configuration that SGLang's sampler and radix cache read, as a server publishes it."""

from __future__ import annotations

import functools
from types import SimpleNamespace


@functools.cache
def configure() -> None:
    """Publishes the default server arguments, for one rank without a process group."""
    from sglang.srt.runtime_context import get_context, get_parallel

    get_context().override_server_args(
        # The scheduler's request table is on the host here, and this backend fills it with torch.
        attention_backend="torch_native",
        # The sampler reports at most this many kept tokens, which is more than any vocabulary.
        sampling_mask_max_tokens=1 << 24,
    ).install()
    alone = SimpleNamespace(device_group=None, world_size=1, rank_in_group=0)
    get_parallel().override_permanently(tp_group=alone)
