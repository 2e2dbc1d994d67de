"""The CUDA kernels that gather a chunk of each request's context out of an MLA cache."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from warpsift import Entry
from warpsift.adapters import Installation
from warpsift.adapters._contracts import FLOATS
from warpsift.adapters.vllm import extension
from warpsift.adapters.vllm.common import PURE, ROW_LAYOUTS


def _first_positions(starts: Tensor, seq_lens: Tensor | None) -> Tensor | None:
    return None if seq_lens is None else seq_lens - starts.diff()


def _gather(
    cache: Tensor, block_table: Tensor, starts: Tensor, gathered: Tensor, seq_lens: Tensor | None = None
) -> None:
    from vllm import _custom_ops as ops

    ops.cp_gather_cache(
        cache, gathered, block_table, starts, len(block_table), _first_positions(starts, seq_lens)
    )


def _gather_and_convert(
    cache: Tensor, block_table: Tensor, starts: Tensor, gathered: Tensor, seq_lens: Tensor | None = None
) -> None:
    from vllm import _custom_ops as ops

    tokens = torch.arange(len(gathered), dtype=torch.int32, device=cache.device)
    owners = torch.searchsorted(starts[1:], tokens, right=True, out_int32=True)
    scale, firsts = torch.ones((), device=cache.device), _first_positions(starts, seq_lens)
    ops.gather_and_maybe_dequant_cache(
        cache[:, :, 0], gathered[:, 0], block_table, starts, owners, len(gathered), "auto", scale, firsts
    )


def _entry(
    op: str, kernel: Callable[..., None], left_out: dict[str, str], layouts: list[str], **limits: object
) -> Entry:
    return Entry(
        "kv.copy",
        kernel,
        name=f"cuda.{op}",
        unavailable=extension.missing_wrapped_op(f"_C_cache_ops::{op}"),
        left_out={"int64": "the op refuses indices that are not int32", "heads": "an MLA token has no heads"}
        | left_out,
        dtypes=FLOATS,
        index_dtypes=["int32"],
        layouts=[*layouts, "inner_strides", "hnd", "strided_output"],
        limits={"tokens": {"min": 0}, "heads": {"max": 1}, **limits},
        **PURE,
    )


def entries(library: Installation) -> Iterator[Entry]:
    if library.wants("cuda.cp_gather_cache"):
        yield _entry("cp_gather_cache", _gather, {}, ROW_LAYOUTS)
    if library.wants("cuda.gather_and_maybe_dequant_cache"):
        left_out = {
            "head_size": "the op refuses other sizes",
            "unaligned": "the kernel moves 16 bytes at a time, and the engine allocates both tensors",
            "kv_cache_dtype": "kv.copy cannot describe a float8 cache",
        }
        layouts, sizes = ["row_stride", "offset", "far"], {"values": [320, 512, 576]}
        yield _entry(
            "gather_and_maybe_dequant_cache", _gather_and_convert, left_out, layouts, head_size=sizes
        )
