"""A warpsift target for layer.rms_norm. Put your own code in it, then run:

    warpsift check --target THIS_FILE.py

`warpsift list --op layer.rms_norm` lists the arguments and rules.
"""

import torch

import warpsift


@warpsift.target("layer.rms_norm", dtypes=["float32", "float16", "bfloat16"])
def rms_norm(x, weight, eps, residual=None):
    """Normalises x [tokens, hidden]. A residual is first added to it, and becomes that sum."""
    if residual is not None:
        x = residual.add_(x)
    wide = x.float()
    return (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + eps)).to(x.dtype) * weight
