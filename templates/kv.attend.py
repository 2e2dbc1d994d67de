"""A warpsift target for kv.attend. Put your own code in it, then run:

    warpsift check --target THIS_FILE.py

`warpsift list --op kv.attend` lists the arguments and rules.
"""

import torch

import warpsift


@warpsift.target("kv.attend", dtypes=["float32", "float16", "bfloat16"])
def attend(query, query_starts, seq_lens, block_table, key_cache, value_cache, scale, out):
    """Causal attention of query [tokens, heads, head_size]. A request's new tokens end its sequence."""
    block_size, group = key_cache.shape[1], query.shape[1] // key_cache.shape[2]
    for request, length in enumerate(seq_lens.tolist()):
        start, end = query_starts[request : request + 2].tolist()
        positions = torch.arange(length, device=query.device)
        place = (block_table[request, positions // block_size], positions % block_size)
        keys, values = (
            cache[place].repeat_interleave(group, 1).float() for cache in (key_cache, value_cache)
        )
        scores = torch.einsum("qhd,khd->hqk", query[start:end].float(), keys) * scale
        scores.masked_fill_(positions > positions[length - (end - start) :, None], -torch.inf)
        out[start:end] = torch.einsum("hqk,khd->qhd", scores.softmax(-1), values)
