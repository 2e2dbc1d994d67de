"""Attach a Python kernel to warpsift.

    @warpsift.target("sampler.filter", top_k_ties="keep_all")
    def mask(logits, top_k):
        return my_kernel(logits, top_k)

`warpsift check --target mine.py:mask` then tests it. See docs/reference/attaching.md, and
docs/reference/defining.md for an op of your own.
"""

from warpsift._entry import Entry, target
from warpsift._errors import BadTarget, Declined, Unavailable
from warpsift._extension import extension
from warpsift._files import plugin
from warpsift._host import compiling, device
from warpsift._ops.definition import op
from warpsift._ops.domains import (
    BitMask,
    Count,
    Flag,
    Floats,
    Indices,
    Integer,
    Integers,
    Lengths,
    Number,
    Offsets,
    PageTable,
    Quantized,
)
from warpsift._ops.sizes import Size

__all__ = [
    "BadTarget",
    "BitMask",
    "Count",
    "Declined",
    "Entry",
    "Flag",
    "Floats",
    "Indices",
    "Integer",
    "Integers",
    "Lengths",
    "Number",
    "Offsets",
    "PageTable",
    "Quantized",
    "Size",
    "Unavailable",
    "compiling",
    "device",
    "extension",
    "op",
    "plugin",
    "target",
]
