"""Loads a target of the form LIBRARY[:ENTRY][@CHECKOUT] through the library's adapter."""

from __future__ import annotations

import hashlib
import importlib
import importlib.metadata
import importlib.util
import os
import pkgutil
import shlex
import sys
from pathlib import Path
from typing import Any

from warpsift import _digests, _git, _host, _search_path, adapters
from warpsift._entry import Entry, distinct, entries_of
from warpsift._errors import BadTarget, Unavailable
from warpsift.adapters import Installation, Library, Plugin
from warpsift.adapters._imports import NEEDS_GPU

_CACHE_VARIABLES = ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TORCH_EXTENSIONS_DIR")


def load(target: str) -> tuple[list[Entry] | Plugin, dict[str, Any]]:
    """Returns the entry points or the plugin to serve, and the description's keys about the library."""
    selection, at, checkout = target.partition("@")
    name, colon, entry = selection.partition(":")
    known = [module.name for module in pkgutil.iter_modules(adapters.__path__) if module.name[0] != "_"]
    if name not in known:
        raise BadTarget(f"{name} is neither a .py file nor a library with an adapter ({', '.join(known)})")
    if (at and not checkout) or (colon and not all(entry.split(","))):
        raise BadTarget(f"{target}: expected LIBRARY[:ENTRY][@CHECKOUT]")

    root = Path(checkout).expanduser().resolve() if at else None
    _search_path.complete()
    adapter = importlib.import_module(f"{adapters.__name__}.{name}")
    library: Library = adapter.LIBRARY
    found = _find(library, root, entry or None)
    attached = adapter.attach(found)
    withheld: list[dict[str, Any]] = []
    if not isinstance(attached, Plugin):
        entries = {e.name: e for e in distinct(e for value in attached for e in entries_of(value))}
        selected = [entries[chosen] for chosen in found.select(entries)]
        attached = _without_unnamed_gpu_entries(selected, found)
        if _digests.are_wanted():
            _digests.add_to(attached, found.path, found.cuda_sources())
        withheld = [entry.description() for entry in selected if entry not in attached]
    _require_one_copy(library, found)
    return attached, {"name": name, "withheld": withheld, **_about(library, found)}


def _without_unnamed_gpu_entries(entries: list[Entry], found: Installation) -> list[Entry]:
    """Drops the entry points that need a GPU, unless the user named them, and lists them in a note."""
    named = (found.entry or "").split(",")
    left_out = [e for e in entries if (e.unavailable or "").startswith(NEEDS_GPU) and e.name not in named]
    if len(left_out) in (0, len(entries)):
        return entries
    for reason in dict.fromkeys(entry.unavailable for entry in left_out):
        names = ", ".join(entry.name for entry in left_out if entry.unavailable == reason)
        found.notes.append(f"Not tested: {names}. Each{str(reason).removeprefix('it')}.")
    return [entry for entry in entries if entry not in left_out]


def _find(library: Library, checkout: Path | None, entry: str | None) -> Installation:
    if checkout is None:
        path, version = _installed(library), _installed_version(library)
    else:
        path, version = _in_checkout(library, checkout), None
    key = hashlib.sha256(os.fsencode(f"{path} {version}")).hexdigest()[:16]
    cache = _host.cache_folder() / f"{library.distribution}-{key}"
    if checkout is not None:
        # Many JIT caches are keyed by version alone, and would serve the release's kernels for a checkout's.
        for variable in (*_CACHE_VARIABLES, *library.cache_variables):
            os.environ[variable] = str(cache / variable.lower())
    return Installation(path=path, version=version, checkout=checkout, cache=cache, entry=entry)


def _installed(library: Library) -> Path:
    try:
        spec = importlib.util.find_spec(library.package)
    except ModuleNotFoundError:
        spec = None
    if spec is None or spec.origin is None:
        remedy = shlex.join([sys.executable, "-m", "pip", "install", library.distribution])
        raise Unavailable(f"{library.package} is not installed. Run `{remedy}`, or choose another --python.")
    return Path(spec.origin).resolve().parent


def _installed_version(library: Library) -> str | None:
    try:
        return importlib.metadata.version(library.distribution)
    except importlib.metadata.PackageNotFoundError:
        return None


def _in_checkout(library: Library, checkout: Path) -> Path:
    if not checkout.is_dir():
        raise BadTarget(f"{checkout}: no such folder")
    relative = Path(*library.package.split("."))
    for folder in library.source_folders:
        if (checkout / folder / relative / "__init__.py").is_file():
            sys.path.insert(0, str(checkout / folder))
            return (checkout / folder / relative).resolve()
    raise Unavailable(
        f"{checkout} is not a checkout of {library.distribution}: it has no {relative}/__init__.py"
    )


def _require_one_copy(library: Library, found: Installation) -> None:
    """Fails if a module came from another copy of the library, which the verdict would then be about."""
    roots = [found.path] if found.checkout is None else [found.path, found.checkout]
    for name, module in list(sys.modules.items()):
        if name != library.package and not name.startswith(f"{library.package}."):
            continue
        file = getattr(module, "__dict__", {}).get("__file__")
        if file is None:
            continue
        # Some installers link each file from a store, so the file's link may be resolved or not.
        places = (Path(file).resolve(), Path(file).parent.resolve())
        if not any(place.is_relative_to(root) for place in places for root in roots):
            raise Unavailable(f"{name} was loaded from {file}, which is outside {roots[-1]}")


def _about(library: Library, found: Installation) -> dict[str, Any]:
    version = found.version or getattr(sys.modules.get(library.package), "__version__", None)
    notes = list(found.notes)
    if found.checkout is None and library.tested and version not in library.tested:
        notes.append(
            f"The adapter was tested on {library.distribution} {', '.join(library.tested)}, and this is "
            f"{version or 'an unknown version'}: a finding may be a change of its contract."
        )
    about = {"path": str(found.path), "notes": notes, **_git.provenance(found.path)}
    return {**about, "version": str(version)} if version else about
