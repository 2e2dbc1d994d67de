"""FlashInfer through its C++ headers, as a plugin. It needs no torch, and runs on the emulator too."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import warpsift
from warpsift.adapters import Installation, Plugin
from warpsift.adapters.flashinfer.contracts import Use, uses
from warpsift.adapters.flashinfer.nvcc import SOURCES, Builder

PREFIX = "headers"

# The fields of cuda/options.hpp.
_OPTIONS = ("deterministic", "is_deterministic", "sorted", "tie_break", "dsa_graph_safe", "row_starts")
_RADIX_FILTERS = ("top_k_mask_logits", "top_k_renorm_probs")
# Its blocks have 1,024 threads however short the row, and the emulator runs them all.
# The height is past every change of path, and holds on a GPU too so that both devices get the same cases.
_EMULATED_CASES = 100
_HEIGHT = {"max": 300}


def plugin(library: Installation) -> Plugin:
    """Builds the selected entry points, or finds them in the cache."""
    include, cccl = _include_folders(library)
    offered = {f"{PREFIX}.{use.name}": use for use in uses() if _is_in_headers(use, include)}
    chosen = {name: offered[name] for name in library.select(offered)}
    functions = sorted({use.function for use in chosen.values()})
    library.notes.append("FlashInfer's kernels and launchers ran; its Python layer and its bindings did not.")
    path = Builder(library.cache / PREFIX, include, cccl).plugin(functions, _table(chosen, functions))
    return Plugin(path, [_description(name, use) for name, use in chosen.items()])


def _description(name: str, use: Use) -> dict[str, Any]:
    is_radix = use.op == "sampler.select" or use.function in _RADIX_FILTERS
    workspace = "zeroed" if is_radix else "none" if use.op == "kv.write" else "garbage"
    contract = {**use.contract, "index_dtypes": ["int32"], "workspace": workspace}
    if use.function.endswith("_transform"):
        # Each dtype takes half a minute to compile, and `top_k` runs the same kernels in all three.
        contract["dtypes"] = ["float32"]
    heights = {"kv.write": [], "sampler.sample": ["rows", "draws"]}.get(use.op, ["rows"])
    contract["limits"] = {**contract.get("limits", {}), **dict.fromkeys(heights, _HEIGHT)}
    cases = {"cases": _EMULATED_CASES} if warpsift.device() == "cpu" else {}
    return {"name": name, "op": use.op, "contract": contract, **cases}


def _include_folders(library: Installation) -> tuple[Path, list[Path]]:
    """FlashInfer's headers and the CCCL that it vendors, in a repository or in a wheel."""
    repository, data = library.path.parent, library.path / "data"
    for include, cccl in (
        (repository / "include", repository / "3rdparty/cccl"),
        (data / "include", data / "cccl"),
    ):
        if (include / "flashinfer/sampling.cuh").is_file():
            if cccl.is_dir() and not (cccl / "cub").is_dir():
                raise warpsift.Unavailable(
                    f"{cccl} is empty. Run `git submodule update --init 3rdparty/cccl`."
                )
            return include, [cccl / "cub", cccl / "libcudacxx/include", cccl / "thrust"]
    raise warpsift.Unavailable(f"{library.path} comes without include/flashinfer/sampling.cuh")


def _is_in_headers(use: Use, include: Path) -> bool:
    """The rest is composed in Python, or differs from another entry point only there."""
    if use.name == "top_k_renorm_probs.deterministic":
        launcher = (include / "flashinfer/topk.cuh").read_text().partition(" RadixTopKRenormProbMultiCTA(")[2]
        return "deterministic" in launcher.partition("{")[0]
    return (
        (SOURCES / f"{use.function}.cu").is_file()
        and use.keywords.get("filter_apply_order") != "top_k_first"
        and use.variant not in ("pages", "stacked")
    )


def _table(chosen: dict[str, Use], functions: list[str]) -> str:
    """The source of the plugin's list of entry points. It is apart, so that a new selection only links."""
    lines = ["#include <warpsift/plugin.hpp>", '#include "options.hpp"']
    lines += [f"void {f}(const Call&, const Options&); size_t {f}_workspace(const Call&);" for f in functions]
    rows = []
    for name, use in chosen.items():
        options = "".join(f"o.{key} = {int(use.keywords[key])}; " for key in _OPTIONS if key in use.keywords)
        run = f"[](const Call& call) {{ Options o; {options}{use.function}(call, o); }}"
        rows.append(f'{{"{name}", "{use.op}", "{{}}", {run}, {use.function}_workspace}}')
    return "\n".join([*lines, "WARPSIFT_PLUGIN(", ",\n".join(rows), ")", ""])
