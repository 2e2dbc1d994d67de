"""FlashInfer through its Python API, which needs a GPU."""

from __future__ import annotations

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import flashinfer
import torch
from flashinfer.fused_moe import fused_routing_dsv3

import warpsift
from warpsift.adapters import Installation
from warpsift.adapters.flashinfer import attention, invariant, layers, routing, selection
from warpsift.adapters.flashinfer.contracts import EntrySpec, specs

_TRITON_NORM_CASES = 100  # Most cases have another eps, and so compile the kernel again.
_PAGES = ("page_ids", "page_indptr", "last_page_lengths")


def entries(library: Installation) -> list[warpsift.Entry]:
    """Returns this release's entry points. Those that this GPU cannot run are dropped, unless asked for."""
    offered = {entry.name: entry for entry in _entries()}
    asked: set[str] = set()
    for part in library.entry.split(",") if library.entry else ():
        selected = dataclasses.replace(library, entry=part).select(offered)
        if all(offered[name].unavailable for name in selected):
            asked.update(selected)
    skipped = [name for name in library.select(offered) if offered[name].unavailable and name not in asked]
    for reason in dict.fromkeys(offered[name].unavailable for name in skipped):
        names = ", ".join(name for name in skipped if offered[name].unavailable == reason)
        library.notes.append(f"Each of these was not tested, since {reason}: {names}.")
    return [entry for name, entry in offered.items() if name not in skipped]


def _entries() -> Iterator[warpsift.Entry]:
    """Yields the entry points whose functions and keywords this release has."""
    for spec in specs():
        if spec.op.startswith("layer.") or spec.op in ("kv.attend", "kv.slots"):
            yield _model_entry(spec)
            continue
        module, load, call = _binding(spec)
        function = getattr(module, spec.function, None)
        if function is not None and spec.keywords.keys() <= inspect.signature(function).parameters.keys():
            yield warpsift.Entry(
                spec.op,
                _compiled_first(load, functools.partial(call, function, spec.keywords)),
                name=spec.name,
                unavailable=invariant.unavailable() if "batch_invariant" in spec.keywords else None,
                left_out=spec.left_out,
                **spec.contract,
            )


def _model_entry(spec: EntrySpec) -> warpsift.Entry:
    """Makes an entry point for a layer or for attention, which every tested release has.

    The function takes its outputs as parameters, so that guard bands surround them.
    """
    return warpsift.Entry(
        spec.op,
        _attention(spec) if spec.op == "kv.attend" else _layer(spec.function),
        name=spec.name,
        unavailable=attention.unavailable(spec.keywords),
        cases=_TRITON_NORM_CASES if spec.function.startswith("triton_") else None,
        left_out=spec.left_out,
        **spec.contract,
    )


def _layer(function: str) -> type:
    class Kernel:
        run = staticmethod(getattr(layers, function))

        def __init__(self) -> None:
            layers.load(function)

    return Kernel


def _attention(spec: EntrySpec) -> type:
    class Kernel:
        def __init__(self) -> None:
            attention.load(spec.contract, spec.keywords)

        def run(self, out: Any, lse: Any = None, **inputs: Any) -> None:
            attention.attend(spec.keywords, out=out, lse=lse, **inputs)

    return Kernel


def _binding(spec: EntrySpec) -> tuple[Any, list[Callable[[], object]], Callable[..., Any]]:
    """Returns the module that has the function, the builders of its JIT modules, and a wrapper to call it."""
    if "batch_invariant" in spec.keywords:
        return flashinfer.sampling, [], invariant.call
    if spec.op == "dispatcher.route":
        return fused_routing_dsv3, [fused_routing_dsv3.get_dsv3_fused_routing_module], routing.route
    if spec.op == "kv.write":
        append = _append_mla if "mla" in spec.function else _append
        return flashinfer.page, [flashinfer.page.get_page_module], append
    if spec.op == "sampler.select":
        return flashinfer.topk, [flashinfer.topk.get_topk_module], getattr(selection, spec.function)
    load = [flashinfer.sampling.get_sampling_module]
    if spec.keywords.get("filter_apply_order") == "top_k_first":
        load.append(flashinfer.topk.get_topk_module)
    calls: dict[str, Callable[..., Any]] = {
        "sampler.filter": _filter,
        "sampler.sample": _sample,
        "sampler.verify": _verify,
    }
    return flashinfer.sampling, load, calls[spec.op]


def _compiled_first(load: list[Callable[[], object]], call: Callable[..., Any]) -> type:
    """Returns a class that builds the JIT modules in its constructor, outside any timeout or capture."""

    class Kernel:
        def __init__(self) -> None:
            for get_module in load:
                get_module()

        def run(self, **arguments: Any) -> Any:
            return call(**arguments)

    return Kernel


def _filter(function: Callable[..., Any], keywords: Mapping[str, Any], **arguments: Any) -> Any:
    return function(**arguments, **keywords)


def _sample(function: Callable[..., Any], keywords: Mapping[str, Any], **arguments: Any) -> Any:
    if "seeds" in arguments:
        arguments["seed"] = arguments.pop("seeds")
    if keywords.get("generator"):
        generator = torch.Generator("cuda").manual_seed(arguments.pop("seed"))
        generator.set_offset(arguments.pop("offset"))
        keywords = {**keywords, "generator": generator}
    result = function(**arguments, **keywords)
    if keywords.get("return_valid"):
        # Every row is a valid distribution, so a row that is flagged as invalid must fail the check.
        tokens, valid = result
        return torch.where(valid, tokens, -1)
    return result


def _verify(
    function: Callable[..., Any], keywords: Mapping[str, Any], draft_tokens: Any, **arguments: Any
) -> Any:
    tokens, _, emitted = _sample(function, keywords, draft_token_ids=draft_tokens, **arguments)
    return {"tokens": tokens, "accepted": emitted}


def _append_mla(function: Callable[..., Any], keywords: Mapping[str, Any], **tensors: Any) -> None:
    names = ("latent", "rope", "batch_indices", "positions", "latent_cache", "rope_cache", *_PAGES)
    function(*(tensors[name] for name in names), **keywords)


def _append(
    function: Callable[..., Any], keywords: Mapping[str, Any], head_major: int, **tensors: Any
) -> None:
    def in_layout(name: str) -> Any:
        return tensors[name].transpose(-3, -2) if head_major else tensors[name]

    stacked = "kv_cache" in tensors
    caches = in_layout("kv_cache") if stacked else (in_layout("key_cache"), in_layout("value_cache"))
    sources = (tensors[name] for name in ("key", "value", "batch_indices", "positions"))
    pages = (tensors[name] for name in _PAGES)
    try:
        function(*sources, caches, *pages, kv_layout="HND" if head_major else "NHD", **keywords)
    except RuntimeError as error:
        # A thread copies 16 bytes of a head, or 1/32 of a long head.
        _, heads, head_size = tensors["key"].shape
        if heads * min(head_size * tensors["key"].element_size() // 16, 32) > 1024:
            raise warpsift.Declined("a token's heads need more than the 1,024 threads of a block") from error
        raise
