"""The logits processors that penalise, bias and mask tokens. Each has one setting for a batch."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from warpsift import Entry
from warpsift.adapters._contracts import FLOATS, INDICES

_PROCESSORS = "transformers.generation.logits_process"


def _repetition(logits: Tensor, output_ids: Tensor, output_lengths: Tensor, repetition: Tensor) -> None:
    processor = importlib.import_module(_PROCESSORS).RepetitionPenaltyLogitsProcessor
    for row, ids, length, penalty in zip(
        logits.split(1), output_ids, output_lengths, repetition.tolist(), strict=False
    ):
        row.copy_(processor(penalty)(ids[None, :length].long(), row))


def _bias(logits: Tensor, ids: Tensor, counts: Tensor, biases: Tensor, as_list: bool) -> None:
    processor = importlib.import_module(_PROCESSORS).SequenceBiasLogitsProcessor
    for row, tokens, count, values in zip(logits.split(1), ids, counts, biases, strict=False):
        bias = {
            (token,): value for token, value in zip(tokens[:count].tolist(), values.tolist(), strict=False)
        }
        if bias:
            setting = [[list(sequence), value] for sequence, value in bias.items()] if as_list else bias
            row.copy_(processor(setting)(tokens[None, :0], row))


def _bias_dict(logits: Tensor, bias_ids: Tensor, bias_counts: Tensor, biases: Tensor) -> None:
    _bias(logits, bias_ids, bias_counts, biases, as_list=False)


def _bias_list(logits: Tensor, bias_ids: Tensor, bias_counts: Tensor, biases: Tensor) -> None:
    _bias(logits, bias_ids, bias_counts, biases, as_list=True)


def _prefix_constraint(logits: Tensor, allowed_ids: Tensor, allowed_counts: Tensor) -> None:
    def allowed(request: int, _: Tensor) -> list[int]:
        return allowed_ids[request, : allowed_counts[request]].tolist() or list(range(logits.shape[1]))

    processor = importlib.import_module(_PROCESSORS).PrefixConstrainedLogitsProcessor(allowed, num_beams=1)
    logits.copy_(processor(torch.empty(len(logits), 0), logits))


def entries() -> Iterator[Entry]:
    functions: dict[str, Callable[..., Any]] = {
        "repetition": _repetition,
        "bias_dict": _bias_dict,
        "bias_list": _bias_list,
        "prefix_constraint": _prefix_constraint,
    }
    for name, function in functions.items():
        yield Entry(
            "sampler.process",
            function,
            name=f"processor.{name}",
            dtypes=FLOATS,
            index_dtypes=INDICES,
            layouts=["row_stride", "offset", "unaligned", "far"],
            limits={"rows": {"min": 0}},
            # A bias is rounded to the dtype of the logits before it is added.
            working_dtype="input" if name.startswith("bias") else "float32",
            repeatable=True,
            batch_invariant=True,
            left_out={"capturable": "its settings are Python objects"},
        )
