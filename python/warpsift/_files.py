"""Loads a target of the form file.py[:NAME]."""

from __future__ import annotations

import ast
import importlib.util
import os
import sys
from pathlib import Path
from types import CodeType

from warpsift import _digests, _search_path, _snapshots
from warpsift._entry import Entry, distinct, entries_of
from warpsift._errors import BadTarget
from warpsift.adapters import Plugin

_TAKE_SNAPSHOT = "__warpsift_snapshot__"

_plugins: list[Plugin] = []


def plugin(path: str | os.PathLike[str]) -> None:
    """Makes a compiled plugin the target of the calling file, so that ops defined in Python can judge it.

    A relative path starts at the folder of that file.
    """
    caller = Path(sys._getframe(1).f_code.co_filename)
    _plugins.append(Plugin(caller.parent / path))


def _imports(node: ast.AST) -> bool:
    """Whether a statement imports something when it runs. The bodies of functions do not count."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        return getattr(node, "module", None) != "__future__"
    is_function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    return not is_function and any(map(_imports, ast.iter_child_nodes(node)))


def _with_snapshots(file: Path) -> CodeType:
    """Compiles the file, adding a call after each import at which the worker may take a snapshot."""
    tree = compile(file.read_bytes(), file, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
    assert isinstance(tree, ast.Module)
    body: list[ast.stmt] = []
    for statement in tree.body:
        body.append(statement)
        if _imports(statement):
            call = ast.Expr(ast.Call(ast.Name(_TAKE_SNAPSHOT, ast.Load()), [], []))
            body.append(ast.fix_missing_locations(ast.copy_location(call, statement)))
    tree.body = body
    return compile(tree, file, "exec", dont_inherit=True)


def load(path: Path, name: str | None) -> list[Entry] | Plugin:
    """Imports the file. Returns the entry points that `name` selects, or all of them if it is None."""
    if not path.is_file():
        raise BadTarget(f"{path}: no such file")
    file = path.resolve()
    _search_path.complete(file)
    spec = importlib.util.spec_from_file_location("__warpsift_target__", file)
    assert spec is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    vars(module)[_TAKE_SNAPSHOT] = _snapshots.take
    exec(_with_snapshots(file), vars(module))

    entries = distinct(entry for value in list(vars(module).values()) for entry in entries_of(value))
    if _plugins and name is None:
        if entries or len(_plugins) > 1:
            raise BadTarget(f"{path}: a file that calls warpsift.plugin(...) can have no other target")
        if not _plugins[0].path.is_file():
            raise BadTarget(f"{path}: warpsift.plugin: {_plugins[0].path}: no such file")
        return _plugins[0]
    if not entries:
        raise BadTarget(f"{path}: nothing in it is decorated with @warpsift.target(...)")
    if _digests.are_wanted():
        _digests.add_to(entries, None, {})
    if name is None:
        return entries
    chosen = entries_of(getattr(module, name, None)) or [entry for entry in entries if entry.name == name]
    if not chosen:
        raise BadTarget(f"{path} has no entry point {name}; it has {', '.join(e.name for e in entries)}")
    return chosen
