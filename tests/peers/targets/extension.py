"""Calls copy.cu through the binding that BINDING names. It overruns its output, unless FIXED is set."""

import os

import torch

import warpsift

binding = os.environ["BINDING"]
built = warpsift.extension("copy.cu", f"bind_{binding}.cpp")
copy = built.mine.copy if binding == "aten" else built.copy


@warpsift.target("sampler.filter", capturable=True)
def copied(logits):
    out = logits.new_empty(logits.numel() - ("FIXED" not in os.environ))
    copy(logits, out)
    return out.view_as(logits) if "FIXED" in os.environ else logits


@warpsift.target("sampler.filter")
def negated(logits):
    out = torch.empty_like(logits)
    copy(-logits, out)
    return out
