"""The Sampler module, which chooses a path by the settings of the whole batch."""

from __future__ import annotations

import importlib
import math
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor

import warpsift
from warpsift import Entry
from warpsift.adapters import Installation
from warpsift.adapters._imports import missing, missing_cuda, source_has
from warpsift.adapters.sglang import server, without_gpu

_MODULE = "sglang.srt.layers.sampler"


def _batch_info(logits: Tensor, settings: dict[str, Tensor], seeds: Tensor | None) -> Any:
    """Builds this release's form of the batch settings that the scheduler gathers from the requests."""
    from sglang.srt.sampling import sampling_batch_info
    from sglang.srt.sampling.sampling_params import TOP_K_ALL

    # SamplingParams rewrites a temperature of 0 and a top_k of -1 like this.
    greedy, top_k = settings["temperature"] == 0, settings["top_k"]
    top_ks = torch.where(greedy, 1, torch.where(top_k == -1, TOP_K_ALL, top_k.clamp(max=TOP_K_ALL)))
    shared = {
        "temperatures": torch.where(greedy, 1.0, settings["temperature"])[:, None],
        "top_ks": top_ks,
        "top_ps": settings["top_p"],
        "min_ps": settings["min_p"],
    }
    least, most = (int(top_ks.min()), int(top_ks.max())) if len(logits) else (1, 1)
    need_top_p, need_min_p = bool((settings["top_p"] != 1).any()), bool(settings["min_p"].any())
    if hasattr(sampling_batch_info, "SamplingFacts"):
        facts = sampling_batch_info.SamplingFacts.from_top_ks(
            least, most, need_top_p=need_top_p, need_min_p=need_min_p
        )
        return sampling_batch_info.SamplingBatchInfo(
            logits.shape[1], logits.device, sampling_seeds=seeds, facts=facts, **shared
        )
    return SimpleNamespace(
        sampling_seed=seeds,
        is_all_greedy=most <= 1,
        need_top_k_sampling=least != TOP_K_ALL,
        need_top_p_sampling=need_top_p,
        need_min_p_sampling=need_min_p,
        max_top_k=most if most < TOP_K_ALL else None,
        grammars=None,
        has_custom_logit_processor=False,
        sampling_mask_batch_indices=None,
        sampling_support_logprobs_capture_indices=None,
        **shared,
    )


class _Sampler:
    """Draws with torch's generator, as under --sampling-backend=pytorch."""

    backend = "pytorch"
    deterministic = False

    def __init__(self) -> None:
        from sglang.srt.runtime_context import get_exec

        server.configure()
        self._module: Any = importlib.import_module(_MODULE)
        # As the environment variable of this name does, ask for log-probs from before the temperature.
        vars(self._module)["SGLANG_RETURN_ORIGINAL_LOGPROB"] = True
        with get_exec().deterministic.override(enable_deterministic_inference=self.deterministic):
            self._sampler = self._module.Sampler()

    def run(
        self,
        logits: Tensor,
        log_probs: Tensor | None = None,
        raw_log_probs: Tensor | None = None,
        **settings: Any,
    ) -> Tensor:
        from sglang.srt.runtime_context import get_exec

        if "seed" in settings:
            generators = torch.cuda.default_generators
            generator = generators[logits.device.index] if logits.is_cuda else torch.default_generator
            generator.manual_seed(settings["seed"])
        rows, vocab = logits.shape
        if "min_p" not in settings:
            settings["min_p"] = logits.new_zeros(rows)
        info = _batch_info(logits, settings, settings.get("seeds"))
        if log_probs is not None:
            every_row = torch.arange(rows, device=logits.device)
            info.sampling_mask_batch_indices = info.sampling_support_logprobs_capture_indices = every_row
        wants_raw = raw_log_probs is not None and rows > 0
        asked = [list(range(vocab))] * rows if wants_raw else []
        output = self._module.LogitsProcessorOutput(next_token_logits=logits)
        with get_exec().kernel.override(sampling_backend=self.backend):
            tokens = self._sampler(output, info, wants_raw, [], asked, settings.get("positions"))

        if log_probs is not None:
            kept = output.sampling_mask_output
            log_probs.fill_(-math.inf).scatter_(1, kept.token_ids.long(), kept.support_logprobs)
        if raw_log_probs is not None and wants_raw:
            raw_log_probs.copy_(torch.stack(output.next_token_token_ids_logprobs_val))
            # SGLang reports -inf as the least float, because JSON has no infinity.
            raw_log_probs.masked_fill_(raw_log_probs == torch.finfo(torch.float32).min, -math.inf)
        return tokens


class _SeededSampler(_Sampler):
    """Draws from a hash of each request's seed and position, as under --enable-deterministic-inference."""

    deterministic = True

    def __init__(self) -> None:
        super().__init__()
        # torch.compile builds the draw at its first call, and again for new kinds of shape.
        self._module.multinomial_with_seed = warpsift.compiling()(self._module.multinomial_with_seed)
        without_gpu.launch_on_the_host(self._module, "murmur_hash32")


class _FlashInferSampler(_Sampler):
    """The default on NVIDIA GPUs."""

    backend = "flashinfer"

    def __init__(self) -> None:
        super().__init__()
        importlib.import_module("flashinfer.sampling").get_sampling_module()


def entries(library: Installation) -> Iterator[Entry]:
    """One for each backend, and one for deterministic inference."""
    if not library.wants("sampler."):
        return
    settings = ["temperature", "top_k", "top_p", "min_p"]
    float32_only = "the logits processor hands the sampler float32"
    left_out = {
        "float16": float32_only,
        "bfloat16": float32_only,
        "capturable": "the sampler picks its path from settings that it reads on the host",
        "far": "the sampler copies the whole tensor",
    }
    shared: dict[str, Any] = {
        "unavailable": missing(_MODULE),
        "index_dtypes": ["int32", "int64"],
        "layouts": ["row_stride", "offset", "strided_output"],
        "in_place": True,
        "repeatable": True,
        "empty_batch": "allowed",
        "filter_order": "joint",
        "top_k_off": "minus_one",
        "top_k_range": "any",
        "top_k_ranks": "probability",
        "zero_temperature": "greedy",
    }
    sorting = {
        **shared,
        "top_k_ties": "any_k",
        "greedy": "any_argmax",
        "top_p_ties": "any_order",
        "top_p_edge": "exceed",
        "zero_top_p": "keeps_max",
    }
    unseeded: dict[str, Any] = {"arguments": [*settings, "seed"], "scalars": ["seed"]}
    by_place = {"batch_invariant": "without a seed of its own, a row's random numbers depend on its place"}
    yield Entry(
        "sampler.sample",
        _Sampler,
        name="sampler.torch",
        left_out={
            **left_out,
            **by_place,
            "non_finite": "torch.multinomial refuses a row without a distribution",
        },
        **unseeded,
        **sorting,
    )
    refused = {}
    if source_has(_MODULE, "multinomial_with_seed will provide wrong results"):
        refused["min_p"] = "this release asserts that a batch with min-p has no seeds"
    seeded = {
        **sorting,
        "arguments": [*(name for name in settings if name not in refused), "seeds", "positions"],
        "batch_invariant": True,
        "non_finite": "valid_token",
        "left_out": {**left_out, **refused},
    }
    yield Entry(
        "sampler.sample",
        _SeededSampler,
        name="sampler.seeded",
        **seeded,
    )
    unavailable = missing_cuda(_MODULE, "flashinfer.sampling")
    yield Entry(
        "sampler.sample",
        _FlashInferSampler,
        name="sampler.flashinfer",
        top_p_ties="keep_all",
        top_p_edge="reach",
        non_finite="valid_token",
        left_out={
            **left_out,
            **by_place,
            "zero_top_p": "SGLang refuses a top_p of 0",
            "int64": "SGLang keeps top_k in int32",
            "row_stride": "FlashInfer's renormalisation refuses rows that are not dense",
            "offset": "FlashInfer loads aligned vectors from the logits that SGLang allocates",
            "repeatable": "FlashInfer's renormalisation adds floats with atomics",
            "top_k_ties": "a batch of greedy rows keeps one maximum, and any other batch keeps all ties",
        },
        **unseeded,
        **{
            **shared,
            "unavailable": unavailable,
            "index_dtypes": ["int32"],
            "layouts": ["strided_output"],
            "repeatable": False,
        },
    )
