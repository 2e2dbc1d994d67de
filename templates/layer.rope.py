"""A warpsift target for layer.rope. Put your own code in it, then run:

    warpsift check --target THIS_FILE.py

`warpsift list --op layer.rope` lists the arguments and rules.
"""

import torch

import warpsift


@warpsift.target("layer.rope", dtypes=["float32", "float16", "bfloat16"])
def rope(positions, cos_sin, query, key=None):
    """Rotates the first elements of each head [tokens, heads, head_size] in place, pairing the halves."""
    cos, sin = cos_sin[positions].unsqueeze(1).chunk(2, dim=-1)
    rotary_size = cos_sin.shape[1]
    for heads in (query, key):
        if heads is not None:
            x, y = heads[..., :rotary_size].chunk(2, dim=-1)
            heads[..., :rotary_size] = torch.cat([x * cos - y * sin, y * cos + x * sin], dim=-1)
