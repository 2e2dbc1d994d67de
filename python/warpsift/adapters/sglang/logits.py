"""The grammar mask, the logit bias and the penalties that precede sampling, and the log-probs of a prompt."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from warpsift import Entry
from warpsift.adapters import Installation
from warpsift.adapters._contracts import FLOATS, INDICES
from warpsift.adapters._imports import has_module, missing
from warpsift.adapters.sglang.jit import missing_kernel

_BITMASK = "sglang.kernels.ops.grammar.bitmask_ops"
_BIAS = "sglang.kernels.ops.sampling.logit_bias"
_COUNTS = "sglang.kernels.ops.sampling.penalty_counts"
_PENALTIES = "sglang.kernels.ops.sampling.verify_penalties"
_LOGSUMEXP = "sglang.srt.layers.logsumexp"

_STRIDED = ["row_stride", "offset", "unaligned", "far"]
_ROWS: dict[str, Any] = {
    "dtypes": FLOATS,
    "index_dtypes": INDICES,
    "repeatable": True,
    "batch_invariant": True,
}
_ANY_BATCH = {"rows": {"min": 0}}


def _bitmask(logits: Tensor, bit_masks: Tensor) -> None:
    importlib.import_module(_BITMASK).apply_token_bitmask_inplace_triton(logits, bit_masks)


def _bias(logits: Tensor, bias_ids: Tensor, bias_counts: Tensor, biases: Tensor) -> None:
    """SGLang's store has a row of token ids and a row of the biases' bits. A request owns some columns."""
    kernels = importlib.import_module(_BIAS)
    requests, most = bias_ids.shape
    store = torch.stack([bias_ids.int().flatten(), biases.flatten().view(torch.int32)])
    offsets = torch.arange(requests, dtype=torch.int32, device=logits.device) * most
    listed = kernels.gather_logit_bias(store, offsets, bias_counts.int(), int(bias_counts.sum()))
    kernels.add_logit_bias(logits, *listed, rows_per_request=1)


def _penalize(
    logits: Tensor, request_ids: Tensor, output_ids: Tensor, output_lengths: Tensor, *penalties: Tensor | None
) -> None:
    """Counts each request's output, then penalises each row as the root of a tree without drafts."""
    (rows, vocab), (requests, history) = logits.shape, output_ids.shape
    counts = torch.zeros(requests, vocab, dtype=torch.int32, device=logits.device)
    lengths = counts.new_zeros(requests)
    each_request, each_row = (torch.arange(size, device=logits.device) for size in (requests, rows))
    accepted = torch.arange(history, device=logits.device) < output_lengths[:, None]
    importlib.import_module(_COUNTS).accumulate_penalty_counts(
        counts, lengths, each_request, each_request, output_ids, accepted
    )
    roots = output_ids.new_zeros(rows, 1)
    importlib.import_module(_PENALTIES).apply_verify_penalties(
        logits, roots, None, None, each_row, request_ids.long(), counts, lengths, *penalties, None, None
    )


def _frequency(
    logits: Tensor,
    request_ids: Tensor,
    output_ids: Tensor,
    output_lengths: Tensor,
    frequency: Tensor | None = None,
    presence: Tensor | None = None,
) -> None:
    _penalize(logits, request_ids, output_ids, output_lengths, frequency, presence, None)


def _repetition(
    logits: Tensor, request_ids: Tensor, output_ids: Tensor, output_lengths: Tensor, repetition: Tensor
) -> None:
    _penalize(logits, request_ids, output_ids, output_lengths, None, None, repetition)


def _normalized(chosen: Tensor, peak: Tensor, log_sum: Tensor) -> Tensor:
    return chosen.float() - peak[:, None] - log_sum[:, None]


def _log_probs(logits: Tensor, tokens: Tensor) -> Tensor:
    normalizer = importlib.import_module(_LOGSUMEXP).row_logsumexp(logits)
    return _normalized(logits.gather(1, tokens.long()[:, None]), *normalizer)[:, 0]


def _top_log_probs(logits: Tensor, tokens: Tensor, top_n: int) -> tuple[Tensor, Tensor, Tensor]:
    peak, log_sum, best, ids = importlib.import_module(_LOGSUMEXP).row_logsumexp_topk(logits, top_n)
    chosen = logits.gather(1, tokens.long()[:, None])
    return _normalized(chosen, peak, log_sum)[:, 0], ids, _normalized(best, peak, log_sum)


def _others(*taken: str) -> dict[str, str]:
    """Returns a `left_out` reason for each optional argument of sampler.process that is not in `taken`."""
    lists = ("bit_masks", "masked", "allowed_ids", "bias_ids", "prompt_ids", "output_ids")
    names = (*lists, "request_ids", "repetition", "frequency", "presence")
    return {name: "the kernel has no such argument" for name in names if name not in taken}


def _penalty_entries() -> Iterator[Entry]:
    order = "SGLang applies the repetition penalty after the other two, and the op before them"
    for name, function in (("frequency", _frequency), ("repetition", _repetition)):
        yield Entry(
            "sampler.process",
            function,
            name=f"logits.{name}",
            unavailable=missing_kernel(_COUNTS, _PENALTIES),
            layouts=_STRIDED,
            limits={"rows": {"min": 0, "max": 65535}},
            working_dtype="input",
            capturable=True,
            left_out={
                **_others(),
                **dict.fromkeys(("repetition", "frequency", "presence"), order),
                "prompt_ids": "SGLang penalises only the tokens of the output",
                "rows": "the launcher refuses more requests than a grid has rows",
                "working_dtype": "the kernel rounds to the logits' dtype between the two kinds of penalty",
            },
            **_ROWS,
        )


def _process_entries(library: Installation) -> Iterator[Entry]:
    if library.wants("logits.bitmask") and has_module(_BITMASK):
        yield Entry(
            "sampler.process",
            _bitmask,
            name="logits.bitmask",
            unavailable=missing(_BITMASK),
            layouts=_STRIDED,
            limits=_ANY_BATCH,
            working_dtype="float32",
            capturable=True,
            left_out=_others(),
            **_ROWS,
        )
    if library.wants("logits.bias") and has_module(_BIAS):
        yield Entry(
            "sampler.process",
            _bias,
            name="logits.bias",
            unavailable=missing(_BIAS),
            layouts=_STRIDED,
            limits=_ANY_BATCH,
            working_dtype="float32",
            left_out={**_others(), "capturable": "the host needs the number of biases"},
            **_ROWS,
        )
    if (library.wants("logits.frequency") or library.wants("logits.repetition")) and has_module(_PENALTIES):
        yield from _penalty_entries()


def _log_prob_entries() -> Iterator[Entry]:
    no_ranks = dict.fromkeys(("ranks", "rank_ties"), "SGLang reports no ranks")
    contract: dict[str, Any] = {
        **_ROWS,
        "unavailable": missing(_LOGSUMEXP),
        "layouts": _STRIDED,
        "working_dtype": "float32",
        "ranks_by": "logits",
        "capturable": True,
    }
    yield Entry(
        "sampler.logprobs",
        _log_probs,
        name="logprobs.chosen",
        returns=["log_probs"],
        limits=_ANY_BATCH,
        left_out={**no_ranks, "top_ids": "logprobs.top has the kernel that lists tokens"},
        **contract,
    )
    yield Entry(
        "sampler.logprobs",
        _top_log_probs,
        name="logprobs.top",
        returns=["log_probs", "top_ids", "top_log_probs"],
        limits={**_ANY_BATCH, "top_n": {"min": 1, "max": 8}},
        left_out={**no_ranks, "top_n": "SGLang calls torch.topk for more than 8 tokens"},
        **contract,
    )


def entries(library: Installation) -> Iterator[Entry]:
    """The kernels that change logits in place, and those that normalise them."""
    yield from _process_entries(library)
    if library.wants("logprobs.") and has_module(_LOGSUMEXP):
        yield from _log_prob_entries()
