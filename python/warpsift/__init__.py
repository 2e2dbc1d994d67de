"""Attach a Python kernel to warpsift.

    @warpsift.target("sampler.filter", top_k_ties="keep_all")
    def mask(logits, top_k):
        return my_kernel(logits, top_k)

`warpsift check --target mine.py:mask` then tests it. See docs/attaching.md.
"""

from warpsift._entry import Entry, target
from warpsift._errors import BadTarget, Declined, Unavailable
from warpsift._extension import extension
from warpsift._host import compiling, device

__all__ = ["BadTarget", "Declined", "Entry", "Unavailable", "compiling", "device", "extension", "target"]
