"""FlashInfer through its C++ headers, as a plugin. It needs no torch, and runs on the emulator too."""

from __future__ import annotations

import importlib.util
from pathlib import Path
from typing import Any

import warpsift
from warpsift.adapters import Installation, Plugin
from warpsift.adapters.flashinfer.contracts import EntrySpec, specs
from warpsift.adapters.flashinfer.contracts.spec import HALVES
from warpsift.adapters.flashinfer.nvcc import ROUTER, SOURCES, Builder, Folders, is_model_layer

PREFIX = "headers"

# The fields of cuda/options.hpp.
_OPTIONS = (
    *("deterministic", "is_deterministic", "sorted", "tie_break", "dsa_graph_safe", "enable_pdl"),
    *("launch_with_pdl", "row_to_batch", "page_table_row_starts", "page_size", "out_raw_indices"),
)
_WITHOUT_WORKSPACE = ("kv.write", "layer.rms_norm", "layer.rope")
_RADIX_FILTERS = ("top_k_mask_logits", "top_k_renorm_probs")
# FlashInfer's blocks have 1,024 threads however short the row, and the emulator runs them all. So the cases
# and the rows are limited. The limit on rows is past every size at which FlashInfer changes its path, and
# holds on a GPU too, so that both devices get the same cases.
_EMULATED_CASES = 100
_ROW_LIMIT = {"max": 300}
_WHY_ROW_LIMIT = "each row costs the emulator a block of 1,024 threads, and the Python API has no such limit"


def plugin(library: Installation) -> Plugin:
    """Builds the selected entry points, or finds them in the cache."""
    folders = _folders(library)
    offered = {f"{PREFIX}.{spec.name}": spec for spec in specs() if _is_in_headers(spec, folders.include)}
    chosen = {name: offered[name] for name in library.select(offered)}
    if not folders.builds_router and any(spec.function == ROUTER for spec in chosen.values()):
        chosen = {name: spec for name, spec in chosen.items() if spec.function != ROUTER}
        lack = f"{ROUTER} was not tested, since it needs FlashInfer's csrc and the package apache-tvm-ffi"
        if not chosen:
            raise warpsift.Unavailable(lack)
        library.notes.append(f"{lack}.")
    functions = sorted({spec.function for spec in chosen.values()})
    library.notes.append(
        "FlashInfer's kernels and launchers ran; its Python layer and most bindings did not."
    )
    path = Builder(library.cache / PREFIX, folders).plugin(functions, _table(chosen, functions))
    return Plugin(path, [_description(name, _without_python(spec)) for name, spec in chosen.items()])


def _description(name: str, spec: EntrySpec) -> dict[str, Any]:
    is_slow = warpsift.device() == "cpu" and spec.op != "dispatcher.route"
    cases = {"cases": _EMULATED_CASES} if is_slow else {}
    return {"name": name, "op": spec.op, "contract": spec.contract, "left_out": spec.left_out, **cases}


def _without_python(spec: EntrySpec) -> EntrySpec:
    """Adjusts a contract to the bare launchers, which lack the conversions and checks of the Python layer."""
    is_radix = spec.op == "sampler.select" or spec.function in _RADIX_FILTERS
    workspace = "zeroed" if is_radix else "none" if spec.op in _WITHOUT_WORKSPACE else "garbage"
    contract: dict[str, Any] = {"index_dtypes": ["int32"], "workspace": workspace}
    reasons = {}
    if "int64" in spec.contract.get("index_dtypes", ()):
        reasons["int64"] = "this route compiles for int32 alone, and the Python API has both widths"
    if spec.function in ("softmax", "sampling_from_logits"):
        contract["dtypes"] = ["float32"]
        reasons |= dict.fromkeys(HALVES, "the kernel takes float32, to which the Python layer converts")
    if spec.function.endswith("_transform"):
        contract["dtypes"] = ["float32"]
        reasons |= dict.fromkeys(
            HALVES, "each dtype compiles for a minute, and top_k runs the same kernels in all"
        )
    if spec.keywords.get("generator"):
        contract["capturable"] = True
    if spec.keywords.get("check_nan"):
        contract["non_finite"] = "valid_token"

    limits = dict(spec.contract.get("limits", {}))
    if spec.keywords.get("sorted"):
        limits["top_k"] = {"max": 2048}
        reasons["top_k"] = "for a k over 2,048 the Python layer sorts with torch"
    if spec.op.startswith("sampler."):
        height = "draws" if spec.op == "sampler.sample" else "rows"
        limits[height], reasons[height] = _ROW_LIMIT, _WHY_ROW_LIMIT
        layouts = spec.contract.get("layouts", [])
        if height == "rows" and "far" in layouts and "row_stride" not in layouts:
            contract["layouts"] = [layout for layout in layouts if layout != "far"]
        if height == "rows" and spec.op != "sampler.verify":
            reasons["far"] = "its rows must be dense, and 300 of them reach no far offset"
    return spec.but(spec.variant, {**contract, "limits": limits}, reasons)


def _folders(library: Installation) -> Folders:
    """FlashInfer's sources and the CCCL that it vendors, in a repository or in a wheel."""
    repository, data = library.path.parent, library.path / "data"
    for root, cccl in ((repository, repository / "3rdparty/cccl"), (data, data / "cccl")):
        if (root / "include/flashinfer/sampling.cuh").is_file():
            if cccl.is_dir() and not (cccl / "cub").is_dir():
                raise warpsift.Unavailable(
                    f"{cccl} is empty. Run `git submodule update --init 3rdparty/cccl`."
                )
            package = importlib.util.find_spec("tvm_ffi")
            tvm_ffi = Path(package.origin).parent if package and package.origin else None
            return Folders(root / "include", root / "csrc", cccl, tvm_ffi)
    raise warpsift.Unavailable(f"{library.path} comes without include/flashinfer/sampling.cuh")


def _is_in_headers(spec: EntrySpec, include: Path) -> bool:
    """Whether the headers alone implement an entry point. The others need code from the Python layer."""
    if spec.op == "kv.attend":
        return not spec.keywords
    if spec.name == "top_k_renorm_probs.deterministic":
        launcher = (include / "flashinfer/topk.cuh").read_text().partition(" RadixTopKRenormProbMultiCTA(")[2]
        return "deterministic" in launcher.partition("{")[0]
    return (
        ((SOURCES / f"{spec.function}.cu").is_file() or is_model_layer(spec.function))
        and spec.keywords.get("filter_apply_order") != "top_k_first"
        and "batch_invariant" not in spec.keywords
        and spec.variant not in ("sorted_in_torch", "stacked")
    )


def _table(chosen: dict[str, EntrySpec], functions: list[str]) -> str:
    """Returns the source of the plugin's table of entry points. A new selection recompiles only this."""
    lines = ["#include <warpsift/plugin.hpp>", '#include "options.hpp"']
    lines += [f"void {f}(const Call&, const Options&); size_t {f}_workspace(const Call&);" for f in functions]
    rows = []
    for name, spec in chosen.items():
        options = "".join(
            f"o.{key} = {int(spec.keywords[key])}; " for key in _OPTIONS if key in spec.keywords
        )
        run = f"[](const Call& call) {{ Options o; {options}{spec.function}(call, o); }}"
        rows.append(f'{{"{name}", "{spec.op}", "{{}}", {run}, {spec.function}_workspace}}')
    return "\n".join([*lines, "WARPSIFT_PLUGIN(", ",\n".join(rows), ")", ""])
