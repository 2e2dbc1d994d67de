"""A warpsift target for layer.quantize. Put your own code in it, then run:

    warpsift check --target THIS_FILE.py

`warpsift list --op layer.quantize` lists the arguments and rules.
"""

import torch

import warpsift


@warpsift.target("layer.quantize", dtypes=["float32", "float16", "bfloat16"], returns=["quantized", "scales"])
def quantize(x, group_size):
    """Converts x [tokens, groups * group_size] to float8, with a scale for each group."""
    groups = x.float().unflatten(1, (-1, group_size))
    scales = groups.abs().amax(-1).clamp(min=1e-10) / 448
    return (groups / scales[..., None]).clamp(-448, 448).flatten(1).to(torch.float8_e4m3fn), scales
