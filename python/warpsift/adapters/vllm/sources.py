"""Builds, from a checkout's csrc/, just the files that the selected entry points call."""

from __future__ import annotations

import functools
import importlib.util
import os
import re
from collections.abc import Sequence
from pathlib import Path

import warpsift
from warpsift import _nvcc
from warpsift.adapters import Installation

# Maps a prefix of entry point names to the C++ functions that those entry points call.
_FUNCTIONS = {
    "cuda.top_k_per_row": ("top_k_per_row_decode", "top_k_per_row_prefill"),
    "cuda.persistent_topk": ("persistent_topk",),
    "cuda.cooperative_topk": ("cooperative_topk",),
    "cuda.topk_s": ("topk_softmax", "topk_sigmoid"),
    "cuda.grouped_topk": ("grouped_topk",),
    "cuda.moe_align_block_size": ("moe_align_block_size",),
    "cuda.moe_sum": ("moe_sum",),
    "cuda.moe_permute": ("moe_permute",),
    "cuda.moe_unpermute": ("moe_unpermute",),
    "cuda.reshape_and_cache": ("reshape_and_cache", "reshape_and_cache_flash"),
    "cuda.concat_and_cache_mla": ("concat_and_cache_mla",),
    "cuda.cp_gather_cache": ("cp_gather_cache",),
    "cuda.gather_and_maybe_dequant_cache": ("gather_and_maybe_dequant_cache",),
    "cuda.swap_blocks": ("swap_blocks",),
    "cuda.apply_repetition_penalties": ("apply_repetition_penalties_",),
    "cuda.rms_norm": ("rms_norm",),
    "cuda.fused_add_rms_norm": ("fused_add_rms_norm",),
    "cuda.rotary_embedding": ("rotary_embedding",),
    "cuda.dynamic_per_token_scaled_fp8_quant": ("dynamic_per_token_scaled_fp8_quant",),
    "cuda.per_token_group_fp8_quant": ("per_token_group_quant_fp8",),
    "cuda.silu_and_mul_per_block_quant": ("silu_and_mul_per_block_quant",),
}
# These are the flags of vLLM's CMakeLists.txt for a Hopper GPU.
_FLAGS = (
    *("-std=c++20", "--extended-lambda", "-DNDEBUG", "-DENABLE_FP8", "-DVLLM_ENABLE_COOPERATIVE_TOPK=1"),
    "-DTORCH_TARGET_VERSION=0x020B000000000000ULL",
    *(f"-U__CUDA_NO_{name}__" for name in ("HALF_OPERATORS", "HALF_CONVERSIONS", "HALF2_OPERATORS")),
    "-U__CUDA_NO_BFLOAT16_CONVERSIONS__",
)


def folder(library: Installation) -> Path | None:
    """The folder of the sources that bind themselves through torch's stable ABI. A wheel has none."""
    csrc = library.path.parent / "csrc"
    return next(
        (root for root in (csrc / "libtorch_stable", csrc) if (root / "torch_bindings.cpp").is_file()), None
    )


def _cutlass(checkout: Path) -> list[Path]:
    """vLLM's own build downloads CUTLASS. FlashInfer, which vLLM depends on, carries a copy."""
    roots = [Path(os.environ.get("VLLM_CUTLASS_SRC_DIR") or checkout / ".deps/cutlass-src")]
    if (spec := importlib.util.find_spec("flashinfer")) and spec.origin:
        roots.append(Path(spec.origin).parent / "data/cutlass")
    return [root / "include" for root in roots if (root / "include/cutlass").is_dir()][:1]


@functools.cache
def _definitions(root: Path) -> dict[Path, set[str]]:
    """For each file, which of the entry points' functions it defines."""
    functions = "|".join(name for names in _FUNCTIONS.values() for name in names)
    mention = re.compile(rf"(?:{functions})\(")
    definition = re.compile(rf"^(?!template|static|__|//)\S.*\b({functions})\([^;{{]*\{{", re.MULTILINE)
    units = (unit for unit in root.rglob("*.cu") if {"rocm", "cpu"}.isdisjoint(unit.relative_to(root).parts))
    texts = {unit: unit.read_text(errors="replace") for unit in sorted(units)}
    return {unit: set(definition.findall(text)) for unit, text in texts.items() if mention.search(text)}


def _units(root: Path, functions: Sequence[str], include: list[Path]) -> list[Path]:
    """Returns the files that define the functions, and the .cu file of each header that they include."""
    units = [unit for unit, defined in _definitions(root).items() if not defined.isdisjoint(functions)]
    headers = _nvcc.with_headers(units, include)
    twins = [file.with_suffix(".cu") for file in headers if file.suffix == ".h" and file.is_relative_to(root)]
    return list(dict.fromkeys([*units, *(twin for twin in twins if twin.is_file())]))


def by_entry(library: Installation) -> dict[str, list[Path]]:
    """Maps a prefix of entry point names to their sources and headers. It is empty for a wheel."""
    root = folder(library)
    if root is None:
        return {}
    include = [root, library.path.parent / "csrc"]
    wanted = {start: names for start, names in _FUNCTIONS.items() if library.wants(start)}
    return {
        start: _nvcc.with_headers(_units(root, names, include), include) for start, names in wanted.items()
    }


def build(library: Installation, root: Path) -> None:
    """Builds and registers the ops of both extensions. An op whose file was skipped raises when called."""
    functions = [name for prefix, names in _FUNCTIONS.items() if library.wants(prefix) for name in names]
    if not functions:
        return
    include = [root, library.path.parent / "csrc"]
    # The largest go first, so that the cores finish together.
    units = sorted(_units(root, functions, include), key=lambda unit: -unit.stat().st_size)
    bindings = [root / "torch_bindings.cpp", root / "moe/torch_bindings.cpp"]
    warpsift.extension(*units, *bindings, include=[*include, *_cutlass(library.path.parent)], flags=_FLAGS)
