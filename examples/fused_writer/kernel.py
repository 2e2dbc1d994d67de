"""A Triton kernel for the op in definition.py. Without a GPU it runs on the emulator.

warpsift check --target examples/fused_writer/kernel.py
"""

import triton
import triton.language as tl
from definition import fused_write

import warpsift

# Half of the greatest head_size.
PAIRS = 512


@triton.jit(do_not_specialize=["pairs"])
def write_kernel(key, weight, eps, positions, cos_sin, slots, cache, scales, pairs, PAIRS: tl.constexpr):
    token = tl.program_id(0).to(tl.int64)
    slot = tl.load(slots + token)
    if slot < 0:
        return
    pair = tl.arange(0, PAIRS)
    mask = pair < pairs
    row = key + token * 2 * pairs + pair
    x = tl.load(row, mask, 0).to(tl.float32)
    y = tl.load(row + pairs, mask, 0).to(tl.float32)
    inverse_root = tl.rsqrt(tl.sum(x * x + y * y) / (2 * pairs) + eps)
    x = x * inverse_root * tl.load(weight + pair, mask, 0)
    y = y * inverse_root * tl.load(weight + pairs + pair, mask, 0)

    angles = cos_sin + tl.load(positions + token) * 2 * pairs + pair
    cos, sin = tl.load(angles, mask, 0), tl.load(angles + pairs, mask, 0)
    x, y = x * cos - y * sin, y * cos + x * sin

    scale = tl.maximum(tl.max(tl.maximum(tl.abs(x), tl.abs(y))), 1e-4) / 448
    tl.store(scales + slot, scale)
    tl.store(cache + slot * 2 * pairs + pair, x / scale, mask)
    tl.store(cache + slot * 2 * pairs + pairs + pair, y / scale, mask)


@warpsift.target(
    fused_write,
    dtypes=["bfloat16"],
    index_dtypes=["int64"],
    layouts=[],
    working_dtype="float32",
    capturable=True,
)
def write_fused(key, weight, eps, positions, cos_sin, slots, cache, scales):
    tokens, head_size = key.shape
    write_kernel[(tokens,)](key, weight, eps, positions, cos_sin, slots, cache, scales, head_size // 2, PAIRS)
