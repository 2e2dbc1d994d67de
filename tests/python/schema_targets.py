"""Ops defined in Python, with right and wrong targets, for test_schemas.py."""

import os

import numpy as np

import warpsift as ws

tokens = ws.Size("tokens", padded=True)
hidden = ws.Size("hidden", typical=[4096])
slots = ws.Size("slots", min=tokens)
PROMISES = {"arrays": "numpy", "repeatable": True, "batch_invariant": True}


def normalized(x, eps):
    return x / np.sqrt(np.square(x).mean(-1, keepdims=True) + eps)


@ws.op(
    "my.norm",
    arrays="numpy",
    x=ws.Floats(tokens, hidden),
    eps=ws.Number(1e-8, 1e-3),
    returns=ws.Floats(tokens, hidden),
)
def norm(x, eps):
    return normalized(x, eps)


@ws.target(norm, dtypes=["float32", "float16"], **PROMISES)
def right_norm(x, eps):
    return normalized(np.ascontiguousarray(x, np.float32), np.float32(eps)).astype(x.dtype)


@ws.target(norm, **PROMISES)
def adds_eps_after_the_root(x, eps):
    return x / (np.sqrt(np.square(x).mean(-1, keepdims=True)) + np.float32(eps))


@ws.target(norm, **PROMISES)
def sums_in_float16(x, eps):
    return x / np.sqrt(np.square(x).mean(-1, keepdims=True).astype(np.float16) + np.float32(eps))


@ws.target(norm, **PROMISES)
def drops_the_last_tile(x, eps):
    whole = x[:, : x.shape[1] // 64 * 64 or None]
    return x / np.sqrt(np.square(whole).sum(-1, keepdims=True) / x.shape[1] + np.float32(eps))


@ws.target(norm, **PROMISES)
def ignores_strides(x, eps):
    return right_norm(np.lib.stride_tricks.as_strided(x, strides=(x.shape[1] * 4, 4)), eps)


@ws.target(norm, **PROMISES)
def changes_its_input(x, eps):
    x[:] = right_norm(x, eps)
    return x


@ws.target(norm, **PROMISES)
def rounds_by_batch(x, eps):
    return right_norm(x, eps) if len(x) < 3 else normalized(x.astype(np.float64), eps).astype(x.dtype)


@ws.target(norm, **PROMISES)
def refuses_strides(x, eps):
    if not x.flags.c_contiguous:
        raise ValueError("x must be contiguous")
    return right_norm(x, eps)


@ws.target(norm, layouts=["row_stride"], **PROMISES)
def refuses_declared_strides(x, eps):
    return refuses_strides(x, eps)


@ws.target(norm, **PROMISES)
def crashes(x, eps):
    if x.shape[1] > 4 and len(x) > 1:
        os.abort()
    return right_norm(x, eps)


@ws.op(
    "my.store",
    arrays="numpy",
    key=ws.Floats(tokens, hidden),
    slot_ids=ws.Indices(tokens, below=slots, distinct=True, sentinel=-1),
    cache=ws.Floats(slots, hidden, in_place=True, exact=True),
)
def store(key, slot_ids, cache):
    cache[slot_ids[slot_ids >= 0]] = key[slot_ids >= 0]


@ws.target(store, arrays="numpy")
def right_store(key, slot_ids, cache):
    store(key, slot_ids, cache)


@ws.target(store, arrays="numpy")
def stores_sentinels(key, slot_ids, cache):
    cache[slot_ids] = key


@ws.op(
    "my.column_sums",
    arrays="numpy",
    x=ws.Floats(tokens, hidden),
    real=ws.Count(tokens),
    returns=ws.Floats(hidden),
)
def column_sums(x):
    return x.sum(0)


@ws.target(column_sums, arrays="numpy")
def right_sums(x, real):
    return x[: real[0]].sum(0)


@ws.target(column_sums, arrays="numpy")
def masks_by_multiplying(x, real):
    return (x * (np.arange(len(x)) < real[0])[:, None]).sum(0)


def is_largest(x, out):
    return np.take_along_axis(x, out[:, None], 1)[:, 0] == x.max(-1)


@ws.op(
    "my.argmax",
    arrays="numpy",
    x=ws.Floats(tokens, hidden),
    returns=ws.Integers(tokens),
    predicate=is_largest,
)
def argmax(x):
    return x.argmax(-1)


@ws.target(argmax, arrays="numpy")
def right_last_of_ties(x):
    return x.shape[1] - 1 - x[:, ::-1].argmax(-1)


@ws.target(argmax, arrays="numpy")
def starts_from_zero(x):
    return np.where(x.max(-1) > 0, x.argmax(-1), 0)
