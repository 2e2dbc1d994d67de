"""A Triton kernel that writes a paged KV cache. Without a GPU it runs on the emulator.

warpsift check --target examples/triton/cache_writer.py
"""

import triton
import triton.language as tl

import warpsift

TILE = 1024


@triton.jit
def write_kernel(source, cache, slots, source_stride, width, TILE: tl.constexpr):
    token = tl.program_id(0).to(tl.int64)
    slot = tl.load(slots + token)
    for start in range(0, width, TILE):
        columns = start + tl.arange(0, TILE)
        mask = (columns < width) & (slot >= 0)
        tl.store(
            cache + slot * width + columns, tl.load(source + token * source_stride + columns, mask), mask
        )


@warpsift.target(
    "kv.write",
    dtypes=["float16"],
    index_dtypes=["int64"],
    layouts=["token_stride"],
    padding="sentinel",
    capturable=True,
)
def write_cache(key, value, key_cache, value_cache, slots):
    tokens, heads, head_size = key.shape
    for source, cache in ((key, key_cache), (value, value_cache)):
        write_kernel[(tokens,)](source, cache, slots, source.stride(0), heads * head_size, TILE)
