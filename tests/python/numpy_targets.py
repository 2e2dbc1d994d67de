"""Right and wrong targets for test_targets.py."""

import os
import time
from pathlib import Path

import numpy as np

import warpsift


def top_k_mask(logits, top_k):
    kth = np.take_along_axis(np.sort(logits), logits.shape[1] - top_k[:, None], 1)
    return np.where(logits < kth, -np.inf, logits)


def filter_target(**keywords):
    return warpsift.target("sampler.filter", arrays="numpy", top_k_ties="keep_all", **keywords)


@filter_target(layouts=["row_stride", "offset"], dtypes=["float32", "float16"])
def returns_its_output(logits, top_k):
    return top_k_mask(logits, top_k)


@filter_target(layouts=["strided_output"])
def names_its_output(logits, top_k, out):
    out[:] = top_k_mask(logits, top_k)


@filter_target(scalars=["top_k"])
def takes_an_optional_scalar(logits, top_k=None):
    assert top_k is None or type(top_k) is int
    return logits if top_k is None else top_k_mask(logits, np.full(len(logits), top_k))


@filter_target(workspace_bytes=lambda logits: logits.nbytes)
def has_a_workspace(logits, top_k, workspace):
    scratch = workspace[: logits.nbytes].view(logits.dtype).reshape(logits.shape)
    scratch[:] = top_k_mask(logits, top_k)
    return scratch


@filter_target(name="declared_in_place", in_place=True)
@filter_target(name="secretly_in_place")
def changes_its_input(logits, top_k):
    logits[:] = top_k_mask(logits, top_k)
    return logits


@filter_target()
def keeps_one_too_many(logits, top_k):
    return top_k_mask(logits, np.minimum(top_k + 1, logits.shape[1]))


@filter_target()
def raises_on_two_rows(logits, top_k):
    if len(logits) > 1:
        raise IndexError("only one row, please")
    return top_k_mask(logits, top_k)


@filter_target()
def forgets_to_return(logits, top_k):
    top_k_mask(logits, top_k)


@filter_target()
def returns_one_column(logits, top_k):
    return top_k_mask(logits, top_k)[:, :1]


@filter_target()
def declines_two_rows(logits, top_k):
    if len(logits) > 1:
        raise warpsift.Declined("only one row, please")
    return top_k_mask(logits, top_k)


@filter_target()
def runs_out_of_memory(logits):
    raise MemoryError


@filter_target(unavailable="it needs a Hopper GPU")
def cannot_run_here(logits):
    raise AssertionError


@filter_target()
def compiles_slowly(logits, top_k):
    with warpsift.compiling():
        time.sleep(1)
    return top_k_mask(logits, top_k)


@filter_target()
def runs_slowly(logits, top_k):
    time.sleep(3600)


@warpsift.target("sampler.sample", arrays="numpy", scalars=["seed"])
def draws_among_all_ties(logits, top_k, seed):
    kept = top_k_mask(logits, top_k).astype(float) - logits.max(1, keepdims=True)
    return (kept + np.random.default_rng(seed).gumbel(size=logits.shape)).argmax(1)


@filter_target()
def drops_everything(logits, top_k):
    with Path(os.environ["LAUNCHES"]).open("a") as log:
        log.write(".")
    return np.full_like(logits, -np.inf)
