"""The torch and FlashInfer sampling backends. Each reads its settings from the requests of a real context."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

import warpsift
from warpsift import Entry
from warpsift.adapters._imports import missing
from warpsift.adapters.megatron.context import model_config, new_context, new_request

_PACKAGE = "megatron.core.inference.sampling"
_SHARED: dict[str, Any] = {
    "layouts": ["row_stride", "offset"],
    "top_k_ties": "keep_all",
    "top_k_off": "zero",
    "top_p_off": "zero",
}
_TORCH: dict[str, Any] = {
    **_SHARED,
    "dtypes": ["float32", "bfloat16"],
    "top_k_range": "below_vocab",
    "top_k_with_top_p": "never",
    "top_p_edge": "exceed",
    "top_p_ties": "any_order",
    "top_p_ranks": "scaled",
    "working_dtype": "input",
    "accumulator": "input",
}
_BACKEND: dict[str, Any] = {
    "returns": ["tokens", "log_probs"],
    "scalars": ["seed"],
    "omissible": ["log_probs"],
    "index_dtypes": ["int64"],
    "limits": {"rows": {"max": 256}, "draws": {"max": 256}, "vocab": {"min": 2}},
    "greedy": "first_argmax",
}


def _filter_logits(logits: Tensor, temperature: float, top_k: int, top_p: float) -> Tensor:
    from megatron.core.inference.sampling.torch_sampling import TorchSampling

    return TorchSampling.filter_logits(logits, temperature, top_k, top_p, vocab_size=logits.shape[1])


def _torch_backend(**arguments: Any) -> Any:
    from megatron.core.inference.sampling.torch_sampling import TorchSampling

    return TorchSampling(**arguments)


def _flashinfer_backend(**arguments: Any) -> Any:
    import flashinfer.sampling
    from megatron.core.inference.sampling.flashinfer_sampling import FlashInferSampling

    with warpsift.compiling():
        flashinfer.sampling.get_sampling_module()
    return FlashInferSampling(**arguments)


def _context_with(temperature: Tensor, top_k: Tensor, top_p: Tensor) -> Any:
    """A context in the middle of a step, with a request for each row of settings."""
    rows = len(temperature)
    context = new_context(
        model_config(),
        block_size=4,
        blocks=rows + 1,
        max_requests=rows,
        max_tokens=rows,
        max_sequence_length=4,
    )
    for row, (t, k, p) in enumerate(zip(temperature.tolist(), top_k.tolist(), top_p.tolist(), strict=True)):
        context.add_request(new_request(context, row, [0], temperature=t, top_k=k, top_p=p))
    context.initialize_attention_state()
    return context


def _sampler(new_backend: Callable[..., Any]) -> Callable[..., tuple[Tensor, Tensor]]:
    def sample(
        logits: Tensor,
        temperature: Tensor,
        top_k: Tensor,
        top_p: Tensor,
        seed: int,
        indices: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        context = _context_with(temperature, top_k, top_p)
        backend = new_backend(
            rng=torch.Generator(logits.device).manual_seed(seed), vocab_size=logits.shape[1]
        )
        tokens = backend.sample_kernel(
            logits,
            len(temperature),
            context,
            no_top_k=not top_k.any(),
            no_top_p=not ((top_p > 0) & (top_p < 1)).any(),
            gather_indices=indices,
        )
        return tokens, backend.log_probs_kernel(logits if indices is None else logits[indices], context)

    return sample


def _why_no_flashinfer() -> str | None:
    if warpsift.device() == "cpu":
        return "FlashInfer's Python API needs a GPU"
    if reason := missing(f"{_PACKAGE}.flashinfer_sampling", "flashinfer"):
        return f"{reason} (FlashInfer is `pip install flashinfer-python`)"
    return None


def entries() -> Iterator[Entry]:
    """The torch backend's filter, and both backends whole."""
    unavailable = missing(f"{_PACKAGE}.torch_sampling")
    yield Entry(
        "sampler.filter",
        _filter_logits,
        name="sampling.filter_logits",
        unavailable=unavailable,
        scalars=["temperature", "top_k", "top_p"],
        limits={"vocab": {"min": 2}},
        **_TORCH,
    )
    yield Entry(
        "sampler.sample",
        _sampler(_torch_backend),
        name="sampling.torch",
        unavailable=unavailable,
        cases=300,
        **_TORCH,
        **_BACKEND,
    )
    yield Entry(
        "sampler.sample",
        _sampler(_flashinfer_backend),
        name="sampling.flashinfer",
        unavailable=_why_no_flashinfer(),
        cases=300,
        top_p_edge="reach",
        top_p_ties="keep_all",
        top_k_ranks="probability",
        **_SHARED,
        **_BACKEND,
    )
