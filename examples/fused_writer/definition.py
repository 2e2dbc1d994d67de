"""A user-defined op: a cache writer that also normalises, rotates and quantises each token's key."""

import torch

import warpsift as ws

tokens = ws.Size("tokens", padded=True)
head_size = ws.Size("head_size", multiple_of=2, max=1024, typical=[64, 128])
max_positions = ws.Size("max_positions")
blocks = ws.Size("blocks")
block_size = ws.Size("block_size", max=256, typical=[1, 16, 64])


@ws.op(
    "example.fused_write",
    key=ws.Floats(tokens, head_size),
    weight=ws.Floats(head_size),
    eps=ws.Number(1e-8, 1e-3, typical=[1e-6]),
    positions=ws.Indices(tokens, below=max_positions),
    cos_sin=ws.Floats(max_positions, head_size, dtype="float32", low=-1, high=1),
    slots=ws.Indices(tokens, below=blocks * block_size, distinct=True, sentinel=-1),
    cache=ws.Quantized(blocks, block_size, head_size, in_place=True),
    scales=ws.Floats(blocks, block_size, dtype="float32", in_place=True),
)
def fused_write(key, weight, eps, positions, cos_sin, slots, cache, scales):
    """Writes each normalised and rotated key to its slot in float8, with a scale of its own."""
    normal = key * (key.square().mean(-1, keepdim=True) + eps).rsqrt() * weight
    (x, y), (cos, sin) = normal.chunk(2, -1), cos_sin[positions].chunk(2, -1)
    rotated = torch.cat([x * cos - y * sin, y * cos + x * sin], -1)
    scale = rotated.abs().amax(-1).clamp(min=1e-4) / 448
    real = slots >= 0
    place = (slots[real] // cache.shape[1], slots[real] % cache.shape[1])
    cache[place] = (rotated / scale[:, None])[real]
    scales[place] = scale[real]
