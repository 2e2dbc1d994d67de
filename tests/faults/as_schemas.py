"""dispatcher.combine and plain kv.write, with its three forms of addresses, as a user would define them."""

import numpy as np

import warpsift as ws

tokens = ws.Size("tokens", padded=True)
top_k = ws.Size("top_k", max=64)
rows, hidden = ws.Size("rows"), ws.Size("hidden")


@ws.op(
    "as.combine",
    arrays="numpy",
    expert_output=ws.Floats(rows, hidden),
    positions=ws.Indices(tokens, top_k, below=rows, sentinel=-1),
    weights=ws.Floats(tokens, top_k, dtype="float32", low=0, high=4),
    real_tokens=ws.Count(tokens),
    returns={"combined": ws.Floats(tokens, hidden, padding=0)},
    work=tokens * top_k * hidden,
)
def combine(expert_output, positions, weights):
    return (expert_output[positions] * np.where(positions < 0, 0, weights)[..., None]).sum(1)


heads, head_size = ws.Size("heads"), ws.Size("head_size", typical=[64, 128, 512])
blocks, block_size = ws.Size("blocks"), ws.Size("block_size", typical=[16])
spare_rows = ws.Size("spare_rows", min=0, max=8)
pages, rope_size = ws.Size("pages"), ws.Size("rope_size", typical=[64])
SLOTS = ws.Indices(tokens, below=blocks * block_size, distinct=True, sentinel=-1)
CACHE = {"in_place": True, "exact": True}
CACHES = {
    "key_cache": ws.Floats(blocks, block_size, heads, head_size, **CACHE),
    "value_cache": ws.Floats(blocks, block_size, heads, head_size, strides_of="key_cache", **CACHE),
}


def sources(height):
    return dict.fromkeys(["key", "value"], ws.Floats(height, heads, head_size, contiguous=True))


def store(rows, slots, cache):
    cache[np.divmod(slots[slots >= 0], cache.shape[1])] = rows[: len(slots)][slots >= 0]


@ws.op("as.scatter", arrays="numpy", **sources(tokens + spare_rows), slots=SLOTS, **CACHES)
def scatter(key, value, slots, key_cache, value_cache):
    store(key, slots, key_cache)
    store(value, slots, value_cache)


@ws.op(
    "as.append",
    arrays="numpy",
    **sources(tokens),
    batch_indices=ws.Indices(tokens, below=1),
    positions=ws.Indices(tokens, below=pages * block_size, distinct=True),
    page_ids=ws.Indices(pages, below=blocks, distinct=True),
    page_indptr=ws.Offsets(1, total=pages),
    real_tokens=ws.Count(tokens),
    **CACHES,
)
def append(key, value, batch_indices, positions, page_ids, page_indptr, key_cache, value_cache, block_size):
    slots = (
        page_ids[page_indptr[batch_indices] + positions // block_size] * block_size + positions % block_size
    )
    scatter(key, value, slots, key_cache, value_cache)


@ws.op(
    "as.concat",
    arrays="numpy",
    latent=ws.Floats(tokens, head_size),
    rope=ws.Floats(tokens, rope_size),
    slots=SLOTS,
    mla_cache=ws.Floats(blocks, block_size, head_size + rope_size, **CACHE),
)
def concat(latent, rope, slots, mla_cache):
    store(np.concatenate([latent, rope], 1), slots, mla_cache)


ws.plugin("renamed.so")
