"""Kernels for test_probe.py. Each has one trait that `probe` must find, and `mask` is the twin without it."""

import itertools
import os
import time

import numpy as np

import warpsift


def target(op="sampler.filter", **keywords):
    return warpsift.target(op, arrays="numpy", **keywords)


def keep_ties(logits, top_k):
    kth = np.take_along_axis(np.sort(logits), logits.shape[1] - np.minimum(top_k, logits.shape[1])[:, None], 1)
    return np.where(logits < kth, -np.inf, logits)


def is_dense(array):
    return array.flags.c_contiguous


@target()
@target(name="declares_a_wrong_tie_rule", top_k_ties="lowest_index")
@target(name="declares_few_rows", limits={"rows": {"max": 2}, "vocab": {"multiple_of": 4}})
@target(name="needs_no_allowance", in_place=True)
def mask(logits, top_k):
    return keep_ties(logits, top_k)


@target()
def refuses_strides(logits, top_k):
    if not is_dense(logits):
        raise ValueError("logits must be contiguous")
    return keep_ties(logits, top_k)


@target()
def declines_strides(logits, top_k):
    if not is_dense(logits):
        raise warpsift.Declined("logits must be contiguous")
    return keep_ties(logits, top_k)


@target()
@target(name="declares_the_strides_that_it_ignores", layouts=["row_stride"])
def ignores_strides(logits, top_k):
    dense = np.lib.stride_tricks.as_strided(logits, strides=(logits.shape[1] * logits.itemsize, logits.itemsize))
    return keep_ties(dense, top_k)


@target()
def refuses_most_strides_and_ignores_the_rest(logits, top_k):
    if not is_dense(logits) and logits.strides[0] % (4 * logits.itemsize):
        raise ValueError("rows must be aligned")
    return ignores_strides(logits, top_k)


@target()
def dies_on_empty_batches(logits, top_k):
    if len(logits) == 0:
        os.abort()
    return keep_ties(logits, top_k)


@target()
def hangs_on_nan(logits, top_k):
    if np.isnan(logits).any():
        time.sleep(3600)
    return keep_ties(logits, top_k)


@target()
def changes_its_input(logits, top_k):
    logits[:] = keep_ties(logits, top_k)
    return logits


@target()
def takes_halves_in_fours(logits, top_k):
    if logits.dtype != np.float16 or logits.shape[1] % 4:
        raise TypeError("expected float16 in whole vectors")
    return keep_ties(logits, top_k)


@target()
def declines_all_but_halves(logits, top_k):
    if logits.dtype != np.float16:
        raise warpsift.Declined("only float16")
    return keep_ties(logits, top_k)


@target()
def fills_its_output(logits, top_k, out):
    out[:] = keep_ties(logits, top_k)


@target(limits={"rows": {"max": 2}})
def takes_eight_rows(logits, top_k):
    assert len(logits) <= 8
    return keep_ties(logits, top_k)


def keep_k(logits, top_k, backwards):
    """Exactly k: the first of the tied, or the last."""
    step = -1 if backwards else 1
    ranks = np.argsort(np.argsort(-logits[:, ::step], kind="stable"))[:, ::step]
    return np.where(ranks < top_k[:, None], logits, -np.inf)


@target()
def splits_ties_by_height(logits, top_k):
    return keep_k(logits, top_k, len(logits) > 1)


_launches = itertools.count()


@target()
def splits_ties_by_turns(logits, top_k):
    return keep_k(logits, top_k, next(_launches) % 2)


@target()
def splits_ties_by_size(logits, top_k):
    return keep_k(logits, top_k, logits.size > 1500)


@target()
def skips_an_odd_tail(logits, top_k):
    out = keep_ties(logits, top_k)
    out[:, logits.shape[1] // 2 * 2 :] = np.inf
    return out


@target()
def breaks_when_large(logits, top_k):
    return keep_ties(logits, top_k) if logits.size <= 1500 else np.full_like(logits, -np.inf)


@target(workspace_bytes=lambda: 4, workspace="zeroed", name="clears_its_workspace", cases=50)
def counts_from_zero(logits, top_k, workspace):
    workspace[:] = 0
    return trusts_its_workspace(logits, top_k, workspace)


@target(workspace_bytes=lambda: 4)
def trusts_its_workspace(logits, top_k, workspace):
    return keep_ties(logits, top_k) if workspace[0] == 0 else np.full_like(logits, -np.inf)


@target("dispatcher.route")
def routes_by_sigmoid(logits, top_k):
    ids = np.argsort(-logits, kind="stable")[:, :top_k]
    return ids, np.exp(-np.logaddexp(0, -np.take_along_axis(logits, ids, 1).astype(float)))


COMPLETE = {
    "dtypes": ["float32", "float16"],
    "index_dtypes": ["int32", "int64"],
    "layouts": ["row_stride", "offset"],
    "empty_batch": "allowed",
    "non_finite": "tolerated",
    "top_k_range": "any",
    "top_k_ties": "keep_all",
    "repeatable": True,
    "batch_invariant": True,
}
REASONS = {
    "bfloat16": "NumPy lacks it",
    "far": "it copies <the> `whole` tensor",
    "capturable": "NumPy runs on the host",
    "axis": "the op has rows only",
}


@target(name="explains_all", left_out=REASONS, **COMPLETE)
@target(name="hides_int64", left_out=REASONS, **COMPLETE | {"index_dtypes": ["int32"]})
@target(name="hides_its_tie_rule", left_out=REASONS, **COMPLETE | {"top_k_ties": "unspecified"})
@target(name="needs_a_gpu", unavailable="it needs a GPU", **COMPLETE)
def declares_much(logits, top_k):
    return keep_ties(logits, top_k)
