"""Finds out what a release has, so that one entry point can be unavailable while the others run."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable
from typing import Any

import warpsift
from warpsift import _emulation, _nvcc, _snapshots

NEEDS_GPU = "it needs a GPU"
"""A run on the CPU omits an entry point whose `unavailable` starts with this, unless the user names it."""


def missing_cuda(*modules: str) -> str | None:
    """Like `missing`, for kernels that are compiled from CUDA sources when they are first called."""
    if warpsift.device() == "cuda":
        return missing(*modules)
    if not _emulation.serves_torch():
        return f"{NEEDS_GPU}, or a build of torch for the emulator's version of CUDA"
    try:
        _nvcc.find()
    except warpsift.Unavailable:
        return f"{NEEDS_GPU}, or nvcc to compile it for the emulator"
    reason = missing(*modules)
    return reason and f"{NEEDS_GPU}, or more packages to run on the emulator: {reason}"


def missing(*modules: str) -> str | None:
    """Imports the modules. Returns None, or the reason why one of them cannot be imported."""
    for module in modules:
        try:
            importlib.import_module(module)
        except Exception as error:
            return f"cannot import {module}: {error!r}"
        # On a GPU the adapter may go on to start CUDA, and then no later snapshot can be taken.
        if warpsift.device() == "cuda":
            _snapshots.take()
    return None


def has_module(module: str) -> bool:
    """Whether this release has the module. If a package above it fails to import, `missing` says why."""
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError as error:
        return not f"{module}.".startswith(f"{error.name}.")
    except ImportError:
        return True


def accepts(function: Callable[..., Any], parameter: str) -> bool:
    """Whether this release's function has the parameter."""
    return parameter in inspect.signature(function).parameters


def source_has(module: str, text: str) -> bool:
    """Whether an imported module's source holds `text`. It tells apart releases with equal signatures."""
    return module in sys.modules and text in inspect.getsource(sys.modules[module])
