"""The torch and FlashInfer sampling backends. Each reads its settings from the requests of a real context."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

import warpsift
from warpsift import Entry
from warpsift.adapters._contracts import FLOATS, INDICES
from warpsift.adapters._imports import missing, missing_cuda, source_has
from warpsift.adapters.megatron.context import model_config, new_context, new_request

_PACKAGE = "megatron.core.inference.sampling"
_SHARED: dict[str, Any] = {
    "dtypes": FLOATS,
    "layouts": ["row_stride", "offset", "far"],
    "top_k_ties": "keep_all",
    "top_k_off": "zero",
    "top_p_off": "zero",
}
_TORCH: dict[str, Any] = {
    **_SHARED,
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
    "index_dtypes": INDICES,
    "limits": {"rows": {"max": 256}, "draws": {"max": 256}, "vocab": {"min": 2}},
    "greedy": "first_argmax",
    "non_finite": "valid_token",
}
_LEFT_OUT = {
    "strided_output": "it returns log-probs and logits in tensors of its own",
    "vocab": "it asserts that k is less than the vocabulary, which therefore needs two tokens",
    "zero_top_p": "a top_p of 0 switches the filter off",
    "zero_temperature": "the server turns a temperature of 0 into a top_k of 1",
}
_TORCH_LEFT_OUT = {
    **_LEFT_OUT,
    "top_k_range": "it asserts that k is less than the vocabulary",
    "top_k_with_top_p": "it asserts that a request has only one of top_k and top_p",
    **dict.fromkeys(("repeatable", "batch_invariant"), "on a GPU, cumsum adds a lone row in no fixed order"),
}
_BACKEND_LEFT_OUT = {
    "padding_requests": "the engine maps every row to a request, and the backends do not test for -1",
    **dict.fromkeys(("rows", "draws"), "each call adds its requests to a new context, one by one"),
    "empty_batch": "the engine does not sample in a step without requests",
    "capturable": "it reads the requests' settings or its random generator on the host",
    "row_seeds": "the adapter gives no request a seed of its own",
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
    """A context in the middle of a step, with a request for each entry of the settings."""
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
        request_ids: Tensor | None = None,
    ) -> tuple[Tensor, Tensor]:
        context = _context_with(temperature, top_k, top_p)
        backend = new_backend(
            rng=torch.Generator(logits.device).manual_seed(seed), vocab_size=logits.shape[1]
        )
        drawn_from = logits if indices is None else logits[indices]
        tokens = backend.sample_kernel(
            logits,
            len(drawn_from),
            context,
            no_top_k=not top_k.any(),
            no_top_p=not ((top_p > 0) & (top_p < 1)).any(),
            gather_indices=indices,
            token_to_request_index=request_ids,
        )
        on_host = None if request_ids is None else request_ids.cpu()
        return tokens, backend.log_probs_kernel(drawn_from, context, token_to_request_index=on_host)

    return sample


def entries() -> Iterator[Entry]:
    """Yields the torch backend's filter, and the whole sampling of each backend."""
    unavailable = missing(f"{_PACKAGE}.torch_sampling")
    yield Entry(
        "sampler.filter",
        _filter_logits,
        name="sampling.filter_logits",
        unavailable=unavailable,
        scalars=["temperature", "top_k", "top_p"],
        index_dtypes=INDICES,
        limits={"vocab": {"min": 2}},
        top_p_one="keeps_all",
        non_finite="tolerated",
        empty_batch="allowed",
        capturable=True,
        left_out=_TORCH_LEFT_OUT,
        **_TORCH,
    )
    refuses_nan = source_has(f"{_PACKAGE}.torch_sampling", "torch.multinomial(")
    backend: dict[str, Any] = {**_BACKEND, "non_finite": "masks"} if refuses_nan else _BACKEND
    yield Entry(
        "sampler.sample",
        _sampler(_torch_backend),
        name="sampling.torch",
        unavailable=unavailable,
        cases=300,
        left_out={
            **_TORCH_LEFT_OUT,
            **_BACKEND_LEFT_OUT,
            "non_finite": "torch.multinomial refuses a row without a distribution",
        },
        **_TORCH,
        **backend,
    )
    yield Entry(
        "sampler.sample",
        _sampler(_flashinfer_backend),
        name="sampling.flashinfer",
        unavailable=missing_cuda("flashinfer", f"{_PACKAGE}.flashinfer_sampling"),
        cases=300,
        top_p_edge="reach",
        top_p_ties="keep_all",
        top_k_ranks="probability",
        top_k_range="any",
        left_out={
            **_LEFT_OUT,
            **_BACKEND_LEFT_OUT,
            "vocab": "the two backends share their cases, and the torch backend needs two tokens",
            **dict.fromkeys(("repeatable", "batch_invariant"), "its log-probs add mass with atomics"),
        },
        **_SHARED,
        **_BACKEND,
    )
