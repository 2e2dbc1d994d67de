"""Lets one entry point be unavailable while the library's others run."""

from __future__ import annotations

import importlib
import importlib.util

NEEDS_GPU = "it needs a GPU"
"""The `unavailable` of an entry point that a run on the CPU leaves out, unless it was asked for by name."""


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
