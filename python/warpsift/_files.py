"""Targets of the form file.py[:NAME]."""

from __future__ import annotations

import importlib.util
import sys
from pathlib import Path

from warpsift import _search_path
from warpsift._entry import Entry, distinct, entries_of
from warpsift._errors import BadTarget


def load(path: Path, name: str | None) -> list[Entry]:
    """Imports the file, and returns the entry points of the function or entry `name`, or all of them."""
    if not path.is_file():
        raise BadTarget(f"{path}: no such file")
    file = path.resolve()
    _search_path.complete(file)
    spec = importlib.util.spec_from_file_location("__warpsift_target__", file)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)

    entries = distinct(entry for value in list(vars(module).values()) for entry in entries_of(value))
    if not entries:
        raise BadTarget(f"{path}: nothing in it is decorated with @warpsift.target(...)")
    if name is None:
        return entries
    chosen = entries_of(getattr(module, name, None)) or [entry for entry in entries if entry.name == name]
    if not chosen:
        raise BadTarget(f"{path} has no entry point {name}; it has {', '.join(e.name for e in entries)}")
    return chosen
