"""Makes each side of `check --baseline` import only the modules of its own source tree.

A gate usually runs in the change's folder, with the change's PYTHONPATH and perhaps the change installed.
Left alone, the baseline would import the change's modules, and the change would be compared with itself.
"""

from __future__ import annotations

import hashlib
import importlib.abc
import importlib.metadata
import importlib.util
import json
import os
import sys
import sysconfig
import urllib.parse
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from warpsift import _host

_SOURCE_SUFFIXES = (".py", ".cu", ".cuh", ".ptx")
_SHARED_FOLDERS = (Path(__file__).resolve().parent, Path(sysconfig.get_path("stdlib")).resolve())


def _is_installed(path: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


@dataclass(frozen=True)
class Trees:
    """The folders of this side and of the other. One may lie inside the other."""

    own: Path | None  # None if this side is an installed library.
    other: Path

    def side_of(self, place: str | Path) -> Path | None:
        """The innermost tree that holds a path. Python's and warpsift's own files belong to neither."""
        path = Path(os.path.realpath(place))
        if _is_installed(path) or any(path.is_relative_to(folder) for folder in _SHARED_FOLDERS):
            return None
        holders = [tree for tree in (self.own, self.other) if tree and path.is_relative_to(tree)]
        return max(holders, key=lambda tree: len(tree.parts), default=None)

    def is_foreign(self, place: str | Path) -> bool:
        return self.side_of(place) == self.other

    def counterpart(self, place: str | Path) -> str:
        """Maps a path in the other side's tree to the same path in this side's, if that exists."""
        if self.own is None or not self.is_foreign(place):
            return str(place)
        twin = self.own / Path(place).resolve().relative_to(self.other)
        return str(twin if twin.exists() else place)

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Ends the run when code of the other side is about to be run or read."""
        if event == "exec" and isinstance(arguments[0], CodeType):
            file = arguments[0].co_filename
        elif event == "open" and isinstance(arguments[0], str | Path):
            file = str(arguments[0])
        else:
            return
        if file.endswith(_SOURCE_SUFFIXES) and self.is_foreign(file) and Path(file).is_file():
            _host.wrong_tree(Path(file).resolve())


def _installed_from(module: str) -> str | None:
    """The folder or file on this machine that pip installed a top-level module from, if any."""
    for name in importlib.metadata.packages_distributions().get(module, []):
        url = json.loads(importlib.metadata.distribution(name).read_text("direct_url.json") or "{}").get(
            "url", ""
        )
        if url.startswith("file:"):
            return urllib.parse.unquote(urllib.parse.urlparse(url).path)
    return None


class _OwnCopyFinder(importlib.abc.MetaPathFinder):
    """Prefers this side's source of a top-level module to an installed copy, editable or not."""

    def __init__(self, trees: Trees, folders: list[str]) -> None:
        self._trees = trees
        self._folders = folders

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if path is not None or name in sys.stdlib_module_names or name == "warpsift":
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        finder, usual = next(
            ((f, spec) for f in later if (spec := f.find_spec(name, None, target))), (None, None)
        )
        if usual is None or usual.origin is None or not usual.has_location:
            return None
        side = self._trees.side_of(usual.origin)
        if side is None:
            return self._instead_of_installed(name)
        if side == self._trees.own or finder is PathFinder:
            return None
        # An editable install maps the name to a file of the other side.
        twin = self._trees.counterpart(usual.origin)
        return importlib.util.spec_from_file_location(name, twin)

    def _instead_of_installed(self, name: str) -> ModuleSpec | None:
        own = PathFinder.find_spec(name, self._folders)
        if own is None or own.origin is None:
            return None
        # A file of targets may be named after the library that it tests.
        if own.submodule_search_locations is None and b"warpsift" in Path(own.origin).read_bytes():
            return None
        # A package installed from this side's own tree is kept: it may have compiled parts that the source
        # lacks.
        source = _installed_from(name)
        return None if source and self._trees.side_of(source) == self._trees.own else own


def keep_apart(target_file: Path | None) -> None:
    """Call it between completing `sys.path` and importing the target. It may change the working folder."""
    other = os.environ.get("WARPSIFT_OTHER_TREE")
    if not other:
        return
    own = os.environ.get("WARPSIFT_OWN_TREE")
    trees = Trees(Path(own) if own else None, Path(other))
    os.chdir(trees.counterpart(Path.cwd()))
    # The other side's folders stay last on the path, so that a module found only there is refused by name.
    mapped = [trees.counterpart(folder) for folder in sys.path]
    sys.path[:] = dict.fromkeys(sorted(mapped + sys.path, key=trees.is_foreign))
    if inherited := os.environ.get("PYTHONPATH"):
        os.environ["PYTHONPATH"] = os.pathsep.join(map(trees.counterpart, inherited.split(os.pathsep)))

    if trees.own is not None and target_file is not None:
        folders = [*sys.path, *(str(trees.own / folder) for folder in (".", "src", "python"))]
        sys.meta_path.insert(0, _OwnCopyFinder(trees, [f for f in folders if trees.side_of(f) == trees.own]))
        # torch keeps an extension's build under its name alone, so the two sides would share one.
        builds = Path(os.environ.get("TORCH_EXTENSIONS_DIR") or _host.cache_folder() / "torch_extensions")
        os.environ["TORCH_EXTENSIONS_DIR"] = str(builds / hashlib.sha256(bytes(trees.own)).hexdigest()[:16])

    for module in list(sys.modules.values()):
        if file := getattr(module, "__dict__", {}).get("__file__"):
            trees.audit("open", (file,))
    sys.addaudithook(trees.audit)
