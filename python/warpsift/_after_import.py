"""Runs code right after a library is imported, if and when a target imports it."""

from __future__ import annotations

import importlib.abc
import importlib.machinery
import sys
from collections.abc import Callable, Sequence
from types import ModuleType

from warpsift._host import compiling


class _Loader(importlib.machinery.SourceFileLoader):
    then: Callable[[], None]

    def exec_module(self, module: ModuleType) -> None:
        with compiling():
            super().exec_module(module)
            self.then()


class _Finder(importlib.abc.MetaPathFinder):
    def __init__(self, name: str, then: Callable[[], None]) -> None:
        self._name = name
        self._then = then

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name != self._name:
            return None
        specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, specs), None)
        if spec is not None and isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
            spec.loader.then = self._then
        return spec


def after_import(name: str, then: Callable[[], None]) -> None:
    """Calls `then` once the package has been imported. The import stays off the hang clock."""
    sys.meta_path.insert(0, _Finder(name, then))
