"""Far tensors in host memory."""

import json

import numpy as np
import pytest

import warpsift
from warpsift.testing import FindingsError, check

far_writer = warpsift.target("kv.write", arrays="numpy", padding="none", layouts=["nhd", "far"])


def store(source, cache, slots, offset_dtype):
    width = source[0].size
    offsets = slots.astype(np.int64)[:, None] * width + np.arange(width)
    cache.reshape(-1)[offsets.astype(offset_dtype)] = source.reshape(-1, width)


@far_writer
def wide_offsets(key, value, key_cache, value_cache, slots):
    store(key, key_cache, slots, np.int64)
    store(value, value_cache, slots, np.int64)


@far_writer
def narrow_offsets(key, value, key_cache, value_cache, slots):
    store(key, key_cache, slots, np.int32)
    store(value, value_cache, slots, np.int64)


def run(target, folder):
    flags = ["--jobs=1", "--max-elements=128", "--fail-fast", f"--corpus={folder}"]
    return check(target, cases=100, out=folder / "out", flags=flags)


def test_a_writer_with_wide_offsets_passes(tmp_path):
    assert run(wide_offsets, tmp_path)["cases"] == 100


def test_a_writer_with_narrow_offsets_shrinks_to_one_far_token(tmp_path):
    with pytest.raises(FindingsError) as caught:
        run(narrow_offsets, tmp_path)
    finding = caught.value.report["findings"][0]
    assert finding["traits"] == ["far"]
    recipe = json.loads((tmp_path / "out" / finding["case"]).read_text())["recipe"]
    assert (recipe["far"], recipe["requests"]) == (2**31, [{"tokens": 1}])
