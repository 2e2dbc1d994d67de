"""A stand-in for the separate package sglang-kernel, whose machine code the emulator cannot run.

SGLang imports it wherever torch has a CUDA device, and calls it for few of the adapter's entry points.
"""

from __future__ import annotations

import importlib.abc
import importlib.machinery
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from warpsift import Unavailable

PACKAGE = "sgl_kernel"


class _Module(ModuleType):
    """A module that has every attribute. Each attribute is such a module too, and raises if it is called."""

    def __getattr__(self, name: str) -> _Module:
        if name.startswith("__"):
            raise AttributeError(name)
        return vars(self).setdefault(name, _Module(f"{self.__name__}.{name}"))  # type: ignore[no-any-return]

    def __call__(self, *arguments: Any, **keywords: Any) -> None:
        raise Unavailable(f"{self.__name__} ships as machine code, and needs a GPU")


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        is_ours = name.partition(".")[0] == PACKAGE
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if is_ours else None

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> ModuleType:
        return _Module(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


def stand_in() -> None:
    """Installs the stand-in. Call it before anything imports SGLang."""
    sys.meta_path.insert(0, _Finder())
