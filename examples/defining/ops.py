"""The ops that docs/reference/defining.md shows, each with a correct target in torch."""

import torch

import warpsift as ws

tokens = ws.Size("tokens", padded=True)
hidden = ws.Size("hidden", multiple_of=2, typical=[128])
slots = ws.Size("slots")


@ws.op(
    "my.store",
    key=ws.Floats(tokens, hidden),
    slot_ids=ws.Indices(tokens, below=slots, distinct=True, sentinel=-1),
    cache=ws.Floats(slots, hidden, in_place=True, exact=True),
)
def store(key, slot_ids, cache):
    cache[slot_ids[slot_ids >= 0]] = key[slot_ids >= 0]


@ws.target(store)
def stores(key, slot_ids, cache):
    (real,) = (slot_ids >= 0).nonzero(as_tuple=True)
    cache.index_copy_(0, slot_ids[real].long(), key[real])


@ws.op(
    "my.quantize",
    x=ws.Floats(tokens, hidden),
    returns={"values": ws.Quantized(tokens, hidden), "scales": ws.Floats(tokens, dtype="float32")},
)
def quantize(x):
    scales = x.abs().amax(-1).clamp(min=1e-10) / 448
    return x / scales[:, None], scales


@ws.target(quantize, dtypes=["bfloat16", "float32"], working_dtype="float32")
def quantizes(x):
    values, scales = quantize(x.float())
    return values.clamp(-448, 448).to(torch.float8_e4m3fn), scales


def is_largest(x, out):
    return x.gather(1, out[:, None])[:, 0] == x.amax(-1)


@ws.op("my.argmax", x=ws.Floats(tokens, hidden), returns=ws.Integers(tokens), predicate=is_largest)
def argmax(x):
    return x.argmax(-1)


@ws.target(argmax)
def takes_the_last_of_ties(x):
    return x.shape[1] - 1 - x.flip(-1).argmax(-1)


def rope_table(hidden, device):
    pairs = torch.arange(0, hidden, 2, dtype=torch.float32, device=device)
    angles = torch.arange(64, device=device)[:, None] * 10000 ** (-pairs / hidden)
    return angles.cos(), angles.sin()


@ws.op(
    "my.rope_and_store",
    key=ws.Floats(tokens, hidden),
    positions=ws.Indices(tokens, below=64),
    slot_ids=ws.Indices(tokens, below=slots, distinct=True, sentinel=-1),
    cache=ws.Floats(slots, hidden, in_place=True),
)
def rope_and_store(key, positions, slot_ids, cache):
    cos, sin = (table[positions] for table in rope_table(key.shape[1], key.device))
    x, y = key.chunk(2, -1)
    store(torch.cat([x * cos - y * sin, y * cos + x * sin], -1), slot_ids, cache)


@ws.target(rope_and_store, working_dtype="float32")
def rotates_and_stores(key, positions, slot_ids, cache):
    turns = torch.complex(*rope_table(key.shape[1], key.device))[positions]
    rotated = torch.complex(*key.chunk(2, -1)) * turns
    stores(torch.cat([rotated.real, rotated.imag], -1), slot_ids, cache)
