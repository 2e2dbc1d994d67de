"""The verifiers of speculative decoding. They take a tree of drafts, and the adapter passes a chain."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from warpsift import Entry
from warpsift.adapters import Installation
from warpsift.adapters._imports import has_module, missing
from warpsift.adapters.sglang.jit import missing_kernel
from warpsift.adapters.sglang.without_gpu import as_cuda

_PACKAGE = "sglang.kernels.ops.speculative"


def _load(module: str, function: str) -> Any:
    return getattr(importlib.import_module(f"{_PACKAGE}.{module}"), function)


def _verified(verify: Callable[..., None], draft_tokens: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    """Calls a verifier with the outputs and the tree that all of them take first, and then with `rest`."""
    rows, nodes = len(draft_tokens), draft_tokens.shape[1] + 1
    on_device = {"device": draft_tokens.device}
    predicts = torch.zeros(rows * nodes, dtype=torch.int32, **on_device)
    path = torch.full((rows, nodes), -1, dtype=torch.int32, **on_device)
    accepted = torch.empty(rows, dtype=torch.int32, **on_device)
    # The root of each tree is the token that was sampled last.
    candidates = torch.nn.functional.pad(draft_tokens, (1, 0))
    places = torch.arange(rows * nodes, **on_device).view(rows, nodes)
    children = torch.nn.functional.pad(torch.arange(1, nodes, **on_device), (0, 1), value=-1).repeat(rows, 1)
    siblings = torch.full_like(places, -1)
    tensors = (predicts, path, accepted, candidates, places, children, siblings, *rest)
    verify(*(as_cuda(value) if isinstance(value, Tensor) else value for value in tensors))
    return torch.where(path < 0, -1, predicts[path.clamp(min=0)]), accepted


def _sampled(
    module: str,
    function: str,
    target_probs: Tensor,
    draft_tokens: Tensor,
    accept_uniforms: Tensor,
    draw_uniforms: Tensor,
    **optional: Tensor,
) -> tuple[Tensor, Tensor]:
    # A verifier that ignores the draft's distribution gets zeros in its place, and writes to them.
    draft_probs = optional["draft_probs"] if optional else target_probs.new_zeros(target_probs.shape)
    coins = torch.nn.functional.pad(accept_uniforms, (0, 1))
    thresholds = (1.0, 1.0)
    verify = _load(module, function)
    return _verified(verify, draft_tokens, coins, draw_uniforms, target_probs, draft_probs, *thresholds, True)


def _matched(
    module: str, function: str, target_probs: Tensor, draft_tokens: Tensor, greedy: Tensor, seed: int
) -> tuple[Tensor, Tensor]:
    """The greedy verifier compares tokens. For a row that samples, SGLang draws the target's beforehand."""
    generator = torch.Generator(target_probs.device).manual_seed(seed)
    noise = target_probs.new_empty(target_probs.shape, dtype=torch.float64).exponential_(generator=generator)
    scores = torch.where(greedy[:, None, None].bool(), target_probs, target_probs / noise)
    return _verified(_load(module, function), draft_tokens, scores.argmax(-1))


def _entry(name: str, call: Callable[..., Any], module: str, function: str, **contract: Any) -> Entry:
    kernel = functools.partial(call, module, function)
    return Entry("sampler.verify", kernel, name=f"verify.{name}", returns=["tokens", "accepted"], **contract)


def _in_triton(name: str, call: Callable[..., Any], module: str, function: str, **contract: Any) -> Entry:
    return _entry(name, call, module, function, unavailable=missing(f"{_PACKAGE}.{module}"), **contract)


def entries(library: Installation) -> Iterator[Entry]:
    """Yields the entry points that this release has."""
    if not library.wants("verify."):
        return
    shared: dict[str, Any] = {"repeatable": True, "batch_invariant": True, "empty_batch": "allowed"}
    float32_only = "SGLang verifies the float32 output of its softmax"
    left_out = {
        "float16": float32_only,
        "bfloat16": float32_only,
        "empty_residual": "an empty residual gives the last id of the vocabulary",
        "early_stop": "every request of a batch has the same number of drafts",
        "retrive_next_sibling": "the op describes chains of drafts, and no trees",
    }
    sampling = {
        **shared,
        "capturable": True,
        "accept_edge": "exceed",
        "draw_edge": "exceed",
        "non_finite": "valid_token",
    }
    yield _in_triton(
        "chain",
        _sampled,
        "reject_sampling",
        "chain_speculative_sampling_triton",
        arguments=["draft_probs"],
        index_dtypes=["int32", "int64"],
        layouts=["row_stride", "offset"],
        recompiles_on=["vocab", "drafts"],
        left_out={
            **left_out,
            "block_verification": "its rule of acceptance is not the op's, which judges one draft at a time",
        },
        **sampling,
    )

    int64_only = {"int32": "the kernel refuses int32 drafts"}
    lossy = "a threshold below 1 departs from the target's distribution on purpose"
    dense = {
        **left_out,
        **int64_only,
        "row_stride": "the kernel refuses distributions that are not dense",
        "threshold_single": lossy,
        "threshold_acc": lossy,
    }
    yield _entry(
        "target_only",
        _sampled,
        "sampling",
        "tree_speculative_sampling_target_only",
        unavailable=missing_kernel(f"{_PACKAGE}.sampling"),
        index_dtypes=["int64"],
        left_out={**dense, "offset": "the kernel loads aligned vectors from a tensor that SGLang allocates"},
        **sampling,
    )
    if has_module(f"{_PACKAGE}.target_only_sampling"):
        yield _in_triton(
            "target_only_triton",
            _sampled,
            "target_only_sampling",
            "tree_speculative_sampling_target_only_triton",
            index_dtypes=["int64"],
            layouts=["offset"],
            left_out=dense,
            **sampling,
        )

    matching = {
        **shared,
        "scalars": ["seed"],
        "layouts": ["row_stride", "offset"],
        "greedy": "first_argmax",
        "non_finite": "valid_token",
    }
    left_out["capturable"] = "the adapter draws the target's tokens with a torch generator"
    yield _entry(
        "greedy",
        _matched,
        "tree",
        "verify_tree_greedy",
        unavailable=missing_kernel(f"{_PACKAGE}.tree"),
        index_dtypes=["int64"],
        left_out={**left_out, **int64_only},
        **matching,
    )
    yield _in_triton(
        "greedy_triton",
        _matched,
        "spec_tree",
        "verify_tree_greedy_triton",
        index_dtypes=["int32", "int64"],
        recompiles_on=["rows", "drafts"],
        left_out=left_out,
        **matching,
    )
