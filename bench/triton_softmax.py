"""A softmax in Triton and its reference in torch, which warpsift and Hypothesis both test."""

import torch
import triton
import triton.language as tl

MOST_ROWS, MOST_WIDTH = 4, 256


@triton.jit  # type: ignore[untyped-decorator]
def kernel(x, out, width, block: tl.constexpr):  # type: ignore[no-untyped-def]
    columns = tl.arange(0, block)
    places = tl.program_id(0) * width + columns
    scores = tl.load(x + places, mask=columns < width, other=-float("inf"))
    weights = tl.exp(scores - tl.max(scores))
    tl.store(out + places, weights / tl.sum(weights), mask=columns < width)


def softmax(x: torch.Tensor) -> torch.Tensor:
    out = torch.empty_like(x)
    kernel[(len(x),)](x, out, x.shape[1], block=MOST_WIDTH)
    return out


def reference(x: torch.Tensor) -> torch.Tensor:
    return x.softmax(-1)
