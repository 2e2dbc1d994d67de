"""Targets whose result has another dtype than its output. $BUGS holds the expression that each returns."""

import os

import numpy as np

import warpsift


@warpsift.target("sampler.sample", arrays="numpy", top_k_ties="keep_all", scalars=["seed"])
def sample(logits, seed):
    wide = logits.astype(np.float64)
    noise = np.random.default_rng(seed).gumbel(size=wide.shape)
    tokens = (wide - wide.max(1, keepdims=True) + noise).argmax(1)
    return eval(os.environ["BUGS"], {"np": np, "tokens": tokens})


@warpsift.target("sampler.filter", arrays="numpy")
def copy(logits):
    return eval(os.environ["BUGS"], {"np": np, "logits": logits})


@warpsift.target("sampler.sample", arrays="numpy", scalars=["seed"])
def padded(logits, seed, real_rows):
    """Only its padding rows hold values that do not fit."""
    real = int(real_rows.reshape(-1)[0])
    tokens = np.full(len(logits), 0.5 + 2**40)
    tokens[:real] = sample(logits[:real], seed)
    return tokens
