"""FlashInfer's samplers, filters, top-k, router and KV appends. See docs/adapters/flashinfer.md."""

from __future__ import annotations

import re
from collections.abc import Iterable

import warpsift
from warpsift.adapters import Installation, Library, Plugin
from warpsift.adapters.flashinfer import headers

LIBRARY = Library(
    package="flashinfer",
    distribution="flashinfer-python",
    tested=("0.6.18", "0.7.8"),
    cache_variables=("FLASHINFER_WORKSPACE_BASE",),
)


def attach(library: Installation) -> Iterable[warpsift.Entry] | Plugin:
    """The Python API on a GPU, unless ENTRY asks for the headers; without a GPU, always the headers."""
    library.version = library.version or _version_of_checkout(library)
    parts = library.entry.split(",") if library.entry else []
    if warpsift.device() == "cuda" and not any(map(_names_headers, parts)):
        from warpsift.adapters.flashinfer import api

        return api.entries(library)
    library.entry = ",".join(p if _names_headers(p) else f"{headers.PREFIX}.{p}" for p in parts) or None
    return headers.plugin(library)


def _names_headers(entry: str) -> bool:
    return entry.split(".")[0] == headers.PREFIX


def _version_of_checkout(library: Installation) -> str | None:
    """Reads it without importing the package, which needs torch."""
    for file in (library.path.parent / "version.txt", library.path / "_build_meta.py"):
        if file.is_file() and (match := re.search(r"\d+\.\d+[\w.+]*", file.read_text())):
            return match[0]
    return None
