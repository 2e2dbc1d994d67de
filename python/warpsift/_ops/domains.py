"""Domains, which describe the values that an argument may take.

These classes only build a schema, and the harness validates it. docs/reference/schemas.md explains each
keyword. All tensors also take `optional`, `contiguous` and `strides_of`, and results take `exact`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

from warpsift._ops.sizes import Dimension, Size


class Domain:
    """The keys of one argument in a schema. A key of None or False is left out, unless it is `empty`."""

    def __init__(self, domain: str, *, in_place: bool = False, dtype: object = None, **keys: Any) -> None:
        self.in_place = in_place
        # A dtype may be given by name, or as an object of torch or NumPy.
        name = dtype and str(getattr(dtype, "__name__", dtype)).removeprefix("torch.")
        self.keys: dict[str, Any] = {"domain": domain, "dtype": name, **keys}


class Floats(Domain):
    """A floating-point tensor in the case's dtype, or in `dtype`.

    Args:
        low, high: The bounds of the values.
        masks: If true, some elements are -inf, as masked logits are.
        neutral: A value that turns a setting off. Some elements get it.
        pages: For a paged cache, the name of its `PageTable`. Slots that no request uses hold garbage.
        exact: If true, a result must equal the reference's, correctly rounded.
        in_place: If true, the kernel and the reference both change the tensor.
        padding: The value that an output must hold in padding rows.
    """

    def __init__(
        self,
        *shape: Dimension,
        dtype: object = None,
        low: float | None = None,
        high: float | None = None,
        masks: bool = False,
        neutral: float | None = None,
        pages: str | None = None,
        exact: bool = False,
        in_place: bool = False,
        padding: float | None = None,
        **keys: Any,
    ) -> None:
        bounds = {"low": low, "high": high, "masks": masks, "neutral": neutral, "pages": pages}
        result = {"exact": exact, "padding": padding}
        super().__init__(
            "floats", in_place=in_place, dtype=dtype, shape=shape or (1,), **bounds, **result, **keys
        )


class Quantized(Floats):
    """A float8 tensor. A reference returns the quotients unrounded, and their scales as another output."""

    def __init__(self, *shape: Dimension, dtype: object = "float8_e4m3fn", **keys: Any) -> None:
        super().__init__(*shape, dtype=dtype, **keys)


class Integers(Domain):
    """Integers from `low` to `high`, in int32 and int64, or in `dtype`. An output needs no bounds."""

    def __init__(
        self, *shape: Dimension, low: int | None = None, high: int | None = None, **keys: Any
    ) -> None:
        super().__init__("integers", shape=shape or (1,), low=low, high=high, **keys)


class Indices(Integers):
    """A tensor of indices, such as slots, positions, tokens or expert ids.

    Args:
        below: The exclusive upper bound of the indices.
        distinct: True if no index occurs twice, or "row" if none occurs twice along the last dimension.
        sentinel: A value, such as -1, that means "no index". Padding rows hold it too.
    """

    def __init__(
        self,
        *shape: Dimension,
        below: Dimension,
        distinct: bool | Literal["row"] = False,
        sentinel: int | None = None,
        **keys: Any,
    ) -> None:
        among = "all" if distinct is True else distinct
        super().__init__(*shape, below=below, distinct=among, sentinel=sentinel, **keys)


class BitMask(Domain):
    """A bit for each element of `shape`, in int32 words along the last dimension, lowest bit first."""

    def __init__(self, *shape: Dimension, **keys: Any) -> None:
        super().__init__("bit_mask", shape=shape, **keys)


class Offsets(Domain):
    """An indptr of `segments` + 1 elements from 0 to `total`. Without `empty`, it rises strictly."""

    def __init__(self, segments: Dimension, *, total: Dimension, empty: bool = True, **keys: Any) -> None:
        super().__init__("offsets", shape=(segments,), total=total, empty=empty, **keys)


class Lengths(Domain):
    """A tensor of `count` lengths, each from `min` to `max`.

    Args:
        unit: A size such as a page size. Lengths next to its multiples are drawn more often.
        covers: The name of an `Offsets` argument. Each length is at least that of its segment there.
    """

    def __init__(
        self,
        count: Dimension,
        *,
        max: Dimension,
        min: int = 1,
        unit: Dimension | None = None,
        covers: str | None = None,
        **keys: Any,
    ) -> None:
        super().__init__("lengths", shape=(count,), min=min, max=max, unit=unit, covers=covers, **keys)


class PageTable(Domain):
    """A row of pages for each request. Entries beyond a request's length hold garbage.

    Args:
        below: The number of pages in the cache.
        lengths: The name of the requests' `Lengths`.
        distinct: "row" lets requests share pages, and True does not.
    """

    def __init__(
        self,
        requests: Dimension,
        width: Dimension,
        *,
        below: Dimension,
        lengths: str,
        page_size: Dimension,
        distinct: bool | Literal["row"] = "row",
        **keys: Any,
    ) -> None:
        among = "all" if distinct is True else distinct
        table: dict[str, Any] = {
            "below": below,
            "lengths": lengths,
            "page_size": page_size,
            "distinct": among,
        }
        super().__init__("page_table", shape=(requests, width), **table, **keys)


class Count(Domain):
    """The number of real rows of a padded size, as an int32 tensor of one element."""

    def __init__(self, size: Size, **keys: Any) -> None:
        super().__init__("count", shape=(size,), **keys)


class Number(Domain):
    """A host float from `low` to `high`."""

    def __init__(
        self, low: float, high: float, *, typical: Sequence[float] | None = None, **keys: Any
    ) -> None:
        super().__init__("number", low=low, high=high, typical=typical, **keys)


class Integer(Domain):
    """A host integer from `low` to `high`. For a dimension of a tensor, pass its `Size` instead."""

    def __init__(self, low: int, high: Dimension, **keys: Any) -> None:
        super().__init__("integer", low=low, high=high, **keys)


class Flag(Integer):
    """A host integer that is 0 or 1."""

    def __init__(self, **keys: Any) -> None:
        super().__init__(0, 1, **keys)
