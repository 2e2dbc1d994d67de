"""The tutorial of docs/reference/defining.md. The kernel has a bug, which `warpsift check` finds."""

import torch
import triton
import triton.language as tl

import warpsift as ws


@triton.jit
def softmax_kernel(x, x_stride, out, width, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    columns = tl.arange(0, BLOCK)
    inside = columns < width
    scores = tl.load(x + row * x_stride + columns, mask=inside, other=0.0).to(tl.float32)
    weights = tl.exp(scores - tl.max(scores))
    tl.store(out + row * width + columns, weights / tl.sum(weights), mask=inside)


rows = ws.Size("rows")
width = ws.Size("width", max=256, typical=[64, 128, 256])


@ws.op("my.softmax", x=ws.Floats(rows, width), returns=ws.Floats(rows, width))
def softmax(x):
    return x.softmax(-1)


@ws.target(softmax)
def mine(x):
    rows, width = x.shape
    out = torch.empty(rows, width, dtype=x.dtype, device=x.device)
    softmax_kernel[(rows,)](x, x.stride(0), out, width, BLOCK=triton.next_power_of_2(width))
    return out
