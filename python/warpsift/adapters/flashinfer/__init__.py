"""FlashInfer's samplers, router, KV appends, attention and layers. See docs/adapters/flashinfer.md."""

from __future__ import annotations

import re
from collections.abc import Iterable

import warpsift
from warpsift.adapters import Installation, Library, Plugin
from warpsift.adapters._imports import missing_cuda
from warpsift.adapters.flashinfer import headers

LIBRARY = Library(
    package="flashinfer",
    distribution="flashinfer-python",
    tested=("0.6.18", "0.7.8"),
    cache_variables=("FLASHINFER_WORKSPACE_BASE",),
)
_API = "api"


def attach(library: Installation) -> Iterable[warpsift.Entry] | Plugin:
    """Attaches FlashInfer by one of two routes: its Python API ("api") or its C++ headers ("headers").

    ENTRY may start with the route's name. The default is the Python API on a GPU, and the headers without
    one.
    """
    library.version = library.version or _version_of_checkout(library)
    parts = [part.split(".") for part in library.entry.split(",")] if library.entry else []
    routes = {part[0] for part in parts} & {_API, headers.PREFIX}
    if len(routes) > 1:
        raise warpsift.BadTarget(f"flashinfer:{library.entry} names both routes, and a run takes one")
    names = [".".join(part[1:] if part[0] in routes else part) for part in parts]
    if _API in routes or (warpsift.device() == "cuda" and not routes):
        if warpsift.device() == "cpu" and (reason := missing_cuda("flashinfer")):
            raise warpsift.Unavailable(f"FlashInfer's Python API cannot run: {reason}")
        from warpsift.adapters.flashinfer import api

        library.entry = ",".join(names) if names and all(names) else None
        return api.entries(library)
    library.entry = ",".join(f"{headers.PREFIX}.{name}".rstrip(".") for name in names) or None
    return headers.plugin(library)


def _version_of_checkout(library: Installation) -> str | None:
    """Reads the version from a file, because importing the package needs torch."""
    for file in (library.path.parent / "version.txt", library.path / "_build_meta.py"):
        if file.is_file() and (match := re.search(r"\d+\.\d+[\w.+]*", file.read_text())):
            return match[0]
    return None
