"""Times Megatron's permute_tokens and unpermute_tokens as bench/kernels/movers.cu times the bundled kernels.

Prints a line of JSON for each. Needs a GPU, and Megatron Core installed or on PYTHONPATH.
"""

from __future__ import annotations

import json
import statistics
import sys
from collections.abc import Callable

import torch

TOKENS, HIDDEN, EXPERTS, TOP_K = 8192, 4096, 256, 8
SHAPE = f"{TOKENS} x {HIDDEN}, {TOP_K} of {EXPERTS} experts"
COPIES = 4  # Of 64 MiB each, so that an input has left the L2 cache before its next turn.
LAUNCHES = 16
REPLAYS = 11


def median_us(launch: Callable[[int], object]) -> float:
    """Microseconds per launch: the median over replays of one graph that goes through all copies in turn."""
    launch(0)  # Compiles outside the capture.
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for i in range(LAUNCHES):
            launch(i % COPIES)

    # An event follows each replay; the first replay only warms up.
    events = [torch.cuda.Event(enable_timing=True) for _ in range(REPLAYS + 1)]
    for event in events:
        graph.replay()
        event.record()
    torch.cuda.synchronize()
    milliseconds: list[float] = [events[i].elapsed_time(events[i + 1]) for i in range(REPLAYS)]
    return 1000 * statistics.median(milliseconds) / LAUNCHES


def report(measure: str, peer: str, microseconds: float) -> None:
    line = {"measure": measure, "shape": SHAPE, "peer": peer, "peer_us": round(microseconds, 2)}
    print(json.dumps(line), flush=True)


def main() -> int:
    if not torch.cuda.is_available():
        print("megatron_permute.py: torch sees no GPU", file=sys.stderr)
        return 3
    from megatron.core.inference.moe.permute import permute_tokens, unpermute_tokens

    torch.manual_seed(1)
    hidden = torch.randn(COPIES, TOKENS, HIDDEN, dtype=torch.bfloat16, device="cuda")
    weights, ids = torch.rand(TOKENS, EXPERTS, device="cuda").topk(TOP_K)
    valid_tokens = torch.tensor([TOKENS], dtype=torch.int32, device="cuda")

    def permute(copy: int) -> tuple[torch.Tensor, ...]:
        return tuple(permute_tokens(hidden[copy], weights, ids, 0, EXPERTS, valid_tokens))

    report("permute", "Megatron permute_tokens", median_us(permute))

    permuted = [permute(copy) for copy in range(COPIES)]
    combined = torch.empty(COPIES, TOKENS, HIDDEN, device="cuda")  # Megatron's is always float32.

    def unpermute(copy: int) -> None:
        rows, row_weights, sources, ends = permuted[copy]
        unpermute_tokens(rows, row_weights, sources, TOKENS, ends[-1:], valid_tokens, out=combined[copy])

    report("combine", "Megatron unpermute_tokens", median_us(unpermute))
    return 0


if __name__ == "__main__":
    sys.exit(main())
