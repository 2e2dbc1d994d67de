"""The norms, the rotary embedding and the positions of new tokens, through FlashInfer's Python API."""

from __future__ import annotations

import importlib
import math

import flashinfer
from torch import Tensor

_TRITON_NORMS = "flashinfer.triton.norm"


def load(function: str) -> None:
    """Builds the JIT module of one of the functions below, if it has one."""
    # With nvidia-cutlass-dsl installed the norms are other kernels, which compile for each width.
    if function.endswith("rmsnorm") and getattr(flashinfer.norm, "_USE_CUDA_NORM", True):
        flashinfer.norm.get_norm_module()
    if function.startswith("apply_rope"):
        flashinfer.rope.get_rope_module()


def rmsnorm(x: Tensor, weight: Tensor, eps: float, unit_offset: int, out: Tensor) -> None:
    (flashinfer.gemma_rmsnorm if unit_offset else flashinfer.rmsnorm)(x, weight, eps, out=out)


def qk_rmsnorm(x: Tensor, weight: Tensor, eps: float, out: Tensor) -> None:
    """Up to 12 rows become the heads of one token."""
    heads = math.gcd(len(x), 12)
    shape = (len(x) // heads, heads)
    flashinfer.rmsnorm(x.unflatten(0, shape), weight, eps, out=out.unflatten(0, shape))


def fused_add_rmsnorm(
    x: Tensor, residual: Tensor, weight: Tensor, eps: float, unit_offset: int, out: Tensor
) -> None:
    """The kernel normalises its input in place, so it gets a copy of x in out."""
    function = flashinfer.gemma_fused_add_rmsnorm if unit_offset else flashinfer.fused_add_rmsnorm
    function(out.copy_(x), residual, weight, eps)


def triton_rms_norm(x: Tensor, weight: Tensor, eps: float, out: Tensor) -> None:
    importlib.import_module(_TRITON_NORMS).rms_norm(x, weight, out, eps)


def triton_rms_norm_add_residual(
    x: Tensor, residual: Tensor, weight: Tensor, eps: float, out: Tensor
) -> None:
    importlib.import_module(_TRITON_NORMS).rms_norm_add_residual(x, residual, weight, eps, x_out=out)


def apply_rope_with_cos_sin_cache_inplace(
    positions: Tensor, cos_sin_float32: Tensor, interleaved: int, query: Tensor, key: Tensor
) -> None:
    query_rows, key_rows = (heads.view(len(heads), heads.shape[1] * heads.shape[2]) for heads in (query, key))
    flashinfer.apply_rope_with_cos_sin_cache_inplace(
        positions, query_rows, key_rows, query.shape[2], cos_sin_float32, is_neox=not interleaved
    )


def get_batch_indices_positions(
    query_starts: Tensor, seq_lens: Tensor, positions: Tensor, token_requests: Tensor, **_: object
) -> None:
    flashinfer.get_batch_indices_positions(query_starts, seq_lens, len(positions), token_requests, positions)
