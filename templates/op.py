"""An op of your own, and a target for it. Put your own code in both, then run:

    warpsift check --target THIS_FILE.py

docs/reference/defining.md shows the other domains, such as indices, lengths and page tables.
"""

import warpsift as ws

tokens = ws.Size("tokens")
hidden = ws.Size("hidden", typical=[4096, 7168])


@ws.op(
    "my.rms_norm",
    x=ws.Floats(tokens, hidden),
    weight=ws.Floats(hidden),
    eps=ws.Number(1e-8, 1e-3),
    returns=ws.Floats(tokens, hidden),
)
def rms_norm(x, weight, eps):
    """The reference gets float64 tensors on the CPU. Each element's tolerance is derived from it."""
    return x * (x.square().mean(-1, keepdim=True) + eps).rsqrt() * weight


@ws.target(rms_norm, dtypes=["bfloat16", "float16", "float32"])
def mine(x, weight, eps):
    """Call your kernel here."""
    wide = x.float()
    return (wide * (wide.square().mean(-1, keepdim=True) + eps).rsqrt()).to(x.dtype) * weight
