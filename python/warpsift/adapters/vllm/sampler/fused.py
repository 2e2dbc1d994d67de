"""vLLM's wrapper around FlashInfer's samplers, which serves batches with top-k or top-p and no seed."""

from __future__ import annotations

import importlib
from collections.abc import Iterator

import torch
from torch import Tensor

import warpsift
from warpsift import Entry
from warpsift.adapters._contracts import INDICES
from warpsift.adapters._imports import missing_cuda
from warpsift.adapters.vllm.sampler.common import NO_OUTPUT

_MODULE = "vllm.v1.sample.ops.topk_topp_sampler"


def _sample(logits: Tensor, seed: int, top_k: Tensor | None = None, top_p: Tensor | None = None) -> Tensor:
    if top_k is None and top_p is None:
        raise warpsift.Declined("vLLM uses its Gumbel sampler for a batch without top-k and top-p")
    with warpsift.compiling():
        importlib.import_module("flashinfer.sampling").get_sampling_module()
    torch.cuda.manual_seed(seed)
    return importlib.import_module(_MODULE).flashinfer_sample(logits, top_k, top_p)


def entries() -> Iterator[Entry]:
    """The engine passes a new float32 copy of the logits."""
    yield Entry(
        "sampler.sample",
        _sample,
        name="flashinfer.sample",
        unavailable=missing_cuda(_MODULE, "flashinfer.sampling"),
        scalars=["seed"],
        index_dtypes=INDICES,
        top_k_range="any",
        top_k_ties="keep_all",
        top_k_ranks="probability",
        top_p_ties="keep_all",
        top_p_edge="reach",
        non_finite="valid_token",
        repeatable=True,
        left_out={
            **NO_OUTPUT,
            **dict.fromkeys(
                ("float16", "bfloat16"),
                "with both filters it takes a softmax in the logits' dtype, "
                "so the engine always passes float32",
            ),
            **dict.fromkeys(
                ("row_stride", "offset"), "FlashInfer's top-k mask needs contiguous, aligned rows"
            ),
            "far": "contiguous far rows and the wrapper's two temporaries would take 48 GiB",
            "empty_batch": "FlashInfer launches a block for each row, and CUDA refuses a grid of none",
            "zero_top_p": "vLLM refuses a request with a top_p of 0",
            "capturable": "it reads torch's random generator on the host",
            "batch_invariant": "a row's place decides its random numbers",
        },
    )
