"""Prepares a function's result for its output's dtype, so that a cast cannot repair a wrong result.

A value that the dtype cannot hold is replaced by a stand-in that is never a right answer. Raising an error
instead would fail on the garbage in padding rows, because only the harness knows which elements are judged.
Repro scripts have their own copy of `representable`.
"""

from __future__ import annotations

import math
from typing import Any

_TOO_HIGH = 2**31 - 1
_NO_INTEGER = -(2**31)


def representable(library: Any, value: Any, dtype: Any) -> tuple[Any, Any]:
    """Returns the array with its stand-ins, and a mask of where they are, or None if none can be needed.

    `library` is numpy or torch. Nothing here waits for a GPU, since the stream may be capturing a graph.
    """
    replaced = None
    if "complex" in str(value.dtype):
        replaced = value.imag != 0
        value = library.where(replaced, math.nan, value.real)
    if not is_integer(dtype) or value.dtype == dtype:
        return value, replaced

    limit = 2 ** (8 * dtype.itemsize - 1)
    if is_integer(value.dtype) and value.dtype.itemsize < dtype.itemsize:
        return value, None
    if value.dtype == library.int64:
        # This is the common case of int64 indices for an int32 output.
        clipped = library.clip(value, -limit, limit - 1)
        return clipped, clipped != value
    wide = library.asarray(value, dtype=library.float64)
    whole = (wide == library.floor(wide)) & (wide >= -float(limit))
    fits = whole & (wide < float(limit))
    return library.where(fits, wide, library.where(whole, _TOO_HIGH, _NO_INTEGER)), ~fits


def is_integer(dtype: Any) -> bool:
    """Whether a dtype of numpy or torch holds integers."""
    return "int" in str(dtype)


def first_replacement(name: str, returned: Any, stored: Any, replaced: Any) -> str:
    """Describes the first stand-in for a finding's summary. It is empty if there is none."""
    if not replaced.any():
        return ""
    place = int((replaced.reshape(-1) * 1).argmax())
    was, now = (array.reshape(-1)[place].item() for array in (returned, stored))
    dtype = str(stored.dtype).removeprefix("torch.")
    return f"it returned {was} in {name}, which {dtype} cannot hold, so {now} stands in for it"
