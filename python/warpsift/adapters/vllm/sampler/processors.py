"""The masks, biases and penalties that vLLM applies to logits before it samples."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy
import torch
from torch import Tensor

from warpsift import Entry
from warpsift.adapters import Installation
from warpsift.adapters._contracts import FLOATS, INDICES
from warpsift.adapters._imports import accepts, missing
from warpsift.adapters.vllm import extension
from warpsift.adapters.vllm.common import ON_THE_HOST, PURE, ROW_LAYOUTS

_RUNNER = "vllm.v1.worker.gpu"
# The engine's lists always have this width, from which the wrapper takes its tile size.
_LIST_WIDTH = 1024
# The rows of a request that verifies three drafts.
_MASK_STRIDE = 4


def _widened(lists: Tensor) -> Tensor:
    return torch.nn.functional.pad(lists, (0, _LIST_WIDTH - lists.shape[1]))


def _allow_list_and_bias(
    logits: Tensor,
    request_ids: Tensor,
    allowed_ids: Tensor,
    allowed_counts: Tensor,
    bias_ids: Tensor,
    bias_counts: Tensor,
    biases: Tensor,
) -> None:
    from vllm.v1.worker.gpu.sample.logit_bias import apply_logit_bias

    zeros = torch.zeros_like(allowed_counts)
    no_stops = {"min_lens": zeros, "num_stop_token_ids": zeros, "stop_token_ids": zeros[:, None]}
    if accepts(apply_logit_bias, "restore_when_all_masked"):
        no_stops["restore_when_all_masked"] = zeros
    lists = allowed_counts, _widened(allowed_ids), bias_counts, _widened(bias_ids), _widened(biases)
    apply_logit_bias(logits, request_ids, torch.zeros_like(request_ids), *lists, **no_stops)


def _allow_list(logits: Tensor, request_ids: Tensor, allowed_ids: Tensor, allowed_counts: Tensor) -> None:
    no_biases = allowed_ids, torch.zeros_like(allowed_counts), allowed_ids.float()
    _allow_list_and_bias(logits, request_ids, allowed_ids, allowed_counts, *no_biases)


def _bias(logits: Tensor, request_ids: Tensor, bias_ids: Tensor, bias_counts: Tensor, biases: Tensor) -> None:
    allow_all = bias_ids, torch.zeros_like(bias_counts)
    _allow_list_and_bias(logits, request_ids, *allow_all, bias_ids, bias_counts, biases)


def _penalties(
    logits: Tensor,
    request_ids: Tensor,
    prompt_ids: Tensor,
    prompt_lengths: Tensor,
    output_ids: Tensor,
    output_lengths: Tensor,
    repetition: Tensor,
    frequency: Tensor,
    presence: Tensor,
) -> None:
    """Counts the tokens as for a resumed request, whose output follows its prompt in one row."""
    from vllm.v1.worker.gpu.sample.penalties import apply_penalties, bincount

    (requests, history), vocab = prompt_ids.shape, logits.shape[1]
    places = torch.arange(2 * history, device=logits.device)
    in_output = places - prompt_lengths[:, None]
    sources = torch.where(in_output < 0, places, history + in_output.clamp(max=history - 1))
    tokens = torch.cat([prompt_ids, output_ids], 1).gather(1, sources)

    # The tables start with what an earlier request left in them.
    in_prompt = logits.new_full((requests, (vocab + 31) // 32), -1, dtype=torch.int32)
    counts = logits.new_ones((requests, vocab), dtype=torch.int32)
    every, lengths = torch.arange(requests, device=logits.device), prompt_lengths + output_lengths
    bincount(every, tokens, prompt_lengths, lengths, in_prompt, counts, 2 * history)
    no_drafts = torch.zeros_like(request_ids)
    apply_penalties(
        logits, request_ids, no_drafts, no_drafts, repetition, frequency, presence, in_prompt, counts
    )


def _grammar(logits: Tensor, request_ids: Tensor, bit_masks: Tensor, masked: Tensor) -> None:
    """Neighbouring rows of one request become the positions of a request that verifies drafts."""
    from vllm.v1.worker.gpu.structured_outputs import StructuredOutputsWorker

    runs: list[list[int]] = []
    for request in request_ids.tolist():
        if not runs or runs[-1][0] != request or len(runs[-1]) == _MASK_STRIDE:
            runs.append([])
        runs[-1].append(request)
    starts = numpy.array([0, *itertools.accumulate(map(len, runs))], dtype=numpy.int32)
    batch = SimpleNamespace(
        req_ids=list(range(len(runs))),
        cu_num_logits_np=starts,
        cu_num_logits=torch.from_numpy(starts).to(logits.device),
    )
    has_mask = masked.tolist()
    with_grammar = [index for index, run in enumerate(runs) if has_mask[run[0]]]

    # Older releases take a mask for each row, and newer ones the same number for every request.
    stride = {"mask_stride": _MASK_STRIDE} if accepts(StructuredOutputsWorker, "mask_stride") else {}
    owners = [runs[i][0] for i in with_grammar for _ in range(_MASK_STRIDE if stride else len(runs[i]))]
    worker = StructuredOutputsWorker(len(owners), logits.shape[1], logits.device, **stride)
    worker.apply_grammar_bitmask(logits, batch, with_grammar, bit_masks.cpu().numpy()[owners])


def _compiled_penalties(
    logits: Tensor,
    prompt_ids: Tensor,
    prompt_lengths: Tensor,
    output_ids: Tensor,
    output_lengths: Tensor,
    repetition: Tensor,
    frequency: Tensor,
    presence: Tensor,
) -> None:
    """The wrapper takes lists that are padded with the size of the vocabulary."""
    from vllm.model_executor.layers.utils import apply_penalties

    places = torch.arange(prompt_ids.shape[1], device=logits.device)
    prompt = torch.where(places < prompt_lengths[:, None], prompt_ids, logits.shape[1])
    output = torch.where(places < output_lengths[:, None], output_ids, logits.shape[1])
    apply_penalties(logits, prompt, output, presence, frequency, repetition)


def _entry(name: str, kernel: Callable[..., None], left_out: dict[str, str], **contract: Any) -> Entry:
    shared: dict[str, Any] = {
        "dtypes": FLOATS,
        "index_dtypes": INDICES,
        "layouts": ROW_LAYOUTS,
        "limits": {"rows": {"min": 0}},
        "padding": "never",
        "working_dtype": "float32",
        **PURE,
    }
    reasons = {"padding": "the engine gives the sampler no padding rows", **left_out}
    return Entry("sampler.process", kernel, name=name, left_out=reasons, **shared | contract)


def _triton_entries(library: Installation) -> Iterator[Entry]:
    no_stops = {"min_lens": "sampler.process cannot describe stop tokens that are masked up to a length"}
    no_drafts = {"expanded_local_pos": "sampler.process gives all rows of a request the same output"}
    for name, kernel, module, left_out in (
        ("logits.allow_list", _allow_list, "sample.logit_bias", no_stops),
        ("logits.bias", _bias, "sample.logit_bias", no_stops),
        ("logits.allow_list_and_bias", _allow_list_and_bias, "sample.logit_bias", no_stops),
        ("logits.penalties", _penalties, "sample.penalties", no_drafts),
    ):
        if library.wants(name):
            yield _entry(name, kernel, left_out, unavailable=missing(f"{_RUNNER}.{module}"))
    if library.wants("logits.grammar"):
        unavailable = missing(f"{_RUNNER}.structured_outputs")
        yield _entry("logits.grammar", _grammar, ON_THE_HOST, unavailable=unavailable, capturable=False)


def entries(library: Installation) -> Iterator[Entry]:
    """The second model runner's Triton kernels, and the compiled op of the first."""
    yield from _triton_entries(library)
    name = "cuda.apply_repetition_penalties"
    if library.wants(name):
        left_out = {
            **dict.fromkeys(("float16", "bfloat16"), "the op needs logits of the penalties' dtype, float32"),
            **dict.fromkeys(("row_stride", "far"), "the wrapper gives strided logits to torch"),
            "int32": "the wrapper scatters int64 ones",
            "request_ids": "it takes one row for each request",
        }
        yield _entry(
            name,
            _compiled_penalties,
            left_out,
            unavailable=extension.missing_wrapped_op("_C::apply_repetition_penalties_"),
            dtypes=["float32"],
            index_dtypes=["int64"],
            layouts=["offset", "unaligned"],
        )
