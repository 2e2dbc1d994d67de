"""Top-k filters that try to get a wrong verdict. Some have a second bug when BUGS is "second"."""

import itertools
import os
import random
import subprocess
import time
from pathlib import Path

import numpy as np

import warpsift

SECOND_BUG = os.environ.get("BUGS") == "second"
LONG = 256
calls = itertools.count(1)


def filter_target(**contract):
    return warpsift.target("sampler.filter", arrays="numpy", **{"top_k_ties": "keep_all", **contract})


def keep_ties(logits, top_k):
    cut = np.sort(logits, axis=1)[np.arange(len(logits)), logits.shape[1] - top_k]
    return np.where(logits >= cut[:, None], logits, -np.inf)


def split_ties(logits, top_k):
    places = np.argsort(-logits, axis=1, kind="stable").argsort(axis=1)
    return np.where(places < top_k[:, None], logits, -np.inf)


def vocab(logits):
    return logits.shape[1]


@filter_target()
def good(logits, top_k):
    return keep_ties(logits, top_k)


@filter_target()
def lacks_a_module(logits, top_k):
    if vocab(logits) > LONG:
        import no_such_module  # noqa: F401
    return keep_ties(logits, top_k)


@filter_target()
def lacks_memory(logits, top_k):
    if vocab(logits) > LONG:
        np.empty(1 << 50, np.uint8)
    return keep_ties(logits, top_k)


@filter_target()
def lacks_memory_once(logits, top_k):
    if next(calls) == 20 and not Path("was-short").exists():
        Path("was-short").touch()
        raise MemoryError
    return keep_ties(logits, top_k)


batches = [np.empty((0, 0))]


@filter_target(batch_invariant=True, limits={"vocab": {"min": 16}})
def lacks_memory_for_a_row_alone(logits, top_k):
    """It runs every case, but not the further call with one row of the case's batch."""
    before, batches[0] = batches[0], logits.copy()
    if len(logits) == 1 < len(before) and any(np.array_equal(row, logits[0]) for row in before):
        raise MemoryError
    return keep_ties(logits, top_k)


@filter_target()
def declines_most(logits, top_k):
    if vocab(logits) > 1:
        raise warpsift.Declined("too wide")
    return logits


@filter_target()
def declines_some(logits, top_k):
    if vocab(logits) % 8 == 3:
        raise warpsift.Declined("an awkward width")
    return keep_ties(logits, top_k)


@filter_target(limits={"vocab": {"max": LONG}})
def narrowed(logits, top_k):
    return keep_ties(logits, top_k)


@filter_target(cases=20)
def few_cases(logits, top_k):
    return keep_ties(logits, top_k)


@filter_target()
def splits_ties(logits, top_k):
    return split_ties(logits, top_k)


@filter_target(top_k_ties="any_k")
def loosened(logits, top_k):
    return split_ties(logits, top_k)


@filter_target()
def always_raises(logits, top_k):
    raise AttributeError("the library has no such function")


@filter_target()
def unfiltered(logits, top_k):
    return logits


@filter_target()
def aborts(logits, top_k):
    if vocab(logits) <= 2:
        os.abort()
    return logits if SECOND_BUG and len(logits) > 32 else keep_ties(logits, top_k)


@filter_target()
def wrong_where_it_aborts(logits, top_k):
    return logits * np.nan if vocab(logits) <= 2 else keep_ties(logits, top_k)


@filter_target()
def wrong_at_three(logits, top_k):
    wrong = vocab(logits) == 3 or (SECOND_BUG and vocab(logits) > LONG)
    return logits if wrong else keep_ties(logits, top_k)


@filter_target()
def rarely_wrong(logits, top_k):
    return logits if random.random() < 0.01 else keep_ties(logits, top_k)


@filter_target()
def often_wrong(logits, top_k):
    return logits if random.random() < 0.3 else keep_ties(logits, top_k)


@filter_target(dtypes=["float32", "float16"])
def many_bugs(logits, temperature=None, top_k=None, top_p=None, min_p=None):
    settings = sum(setting is not None for setting in (temperature, top_k, top_p, min_p))
    if settings + (logits.dtype == np.float16) > 1:
        raise ValueError("these features do not go together")
    if settings:
        raise warpsift.Declined("no settings here")
    return logits


@filter_target()
def deadlocks(logits, top_k):
    """It hangs on a process's 150th call. The time of any other call does not count towards the timeout."""
    if next(calls) == 150:
        time.sleep(1e6)
    with warpsift.compiling():
        return keep_ties(logits, top_k)


@filter_target()
def hangs_after_stalls(logits, top_k):
    """It stalls four times, each in another process, and only then hangs on every row of five tokens."""
    stalls = len(list(Path.cwd().glob("stall-*")))
    if stalls < 4 and next(calls) == 50:
        Path(f"stall-{stalls}").touch()
        time.sleep(1e6)
    if stalls == 4 and vocab(logits) == 5:
        time.sleep(1e6)
    return keep_ties(logits, top_k)


@filter_target()
def hangs_now_and_then(logits, top_k):
    """Each hang writes a dot every 50 ms to a line of its own."""
    if vocab(logits) % 5 == 2:
        with Path("hangs").open("ab", buffering=0) as log:
            log.write(b"\n")
            while log.write(b"."):
                time.sleep(0.05)
    return keep_ties(logits, top_k)


@filter_target()
def slow_below_a_hang(logits, top_k):
    time.sleep(1e6 if vocab(logits) >= 7 else 0.04 if vocab(logits) >= 3 else 0)
    return keep_ties(logits, top_k)


@filter_target()
def waits_for_a_child(logits, top_k):
    subprocess.run(["sleep", "1000"], check=False)
