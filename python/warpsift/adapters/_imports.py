"""Finds out what a release has, so that one entry point can be unavailable while the others run."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable
from typing import Any

NEEDS_GPU = "it needs a GPU"
"""The `unavailable` of an entry point that a run on the CPU leaves out, unless it was asked for by name."""


def missing_cuda(*modules: str) -> str | None:
    """As `missing`, for code that needs torch to have a CUDA device: a GPU or the emulator."""
    import torch

    return missing(*modules) if torch.cuda.is_available() else NEEDS_GPU


def missing(*modules: str) -> str | None:
    """Imports the modules. Returns None, or why one of them is not to be had."""
    for module in modules:
        try:
            importlib.import_module(module)
        except Exception as error:
            return f"cannot import {module}: {error!r}"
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
    """Tells releases apart whose signatures are the same. False unless the module has been imported."""
    return module in sys.modules and text in inspect.getsource(sys.modules[module])
