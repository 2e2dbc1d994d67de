"""Lets one entry point be unavailable while the library's others run."""

from __future__ import annotations

import importlib


def missing(*modules: str) -> str | None:
    """Imports the modules. Returns None, or why one of them is not to be had."""
    for module in modules:
        try:
            importlib.import_module(module)
        except ImportError as error:
            return f"cannot import {module}: {error}"
    return None
