"""Computes a digest of the code that each entry point can reach.

A gate first runs the entry points whose digests differ from the baseline's. The search follows the names in
bytecode and runs nothing. It may miss code or include too much, which only changes the order of the cases.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from warpsift import _nvcc, _snapshots
from warpsift._entry import Entry

_WARPSIFT = Path(__file__).resolve().parent
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()
# The attributes in which decorators, Triton's kernels and Triton's constants keep what they wrap.
_WRAPPED = ("__wrapped__", "fn", "value")
# Methods that are called without being named.
_IMPLIED = ("__init__", "__post_init__", "__call__", "__getitem__", "forward", "forward_cuda")


def _attributes(value: object) -> Mapping[str, Any]:
    """Returns an object's `__dict__`, bypassing the hooks with which lazy modules and proxies import code."""
    try:
        attributes: Mapping[str, Any] = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}
    return attributes


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _text_of(value: object) -> str:
    """Returns a text for a constant that is the same in every process, unlike an address or a set's order."""
    if type(value) in (tuple, list):
        return str([_text_of(item) for item in value])  # type: ignore[attr-defined]
    if type(value) is frozenset:
        return str(sorted(map(_text_of, value)))
    return repr(value) if type(value) in (bool, int, float, str, bytes, type(None)) else ""


@dataclass
class _Node:
    """What one object adds to the search."""

    value: object  # Kept, so that no other object takes its id.
    text: str = ""
    names: set[str] = field(default_factory=set)
    children: list[object] = field(default_factory=list)
    members: Mapping[str, Any] = field(default_factory=dict)
    """The attributes of a module or a class. One counts as reached when any reached code uses its name."""


class _Search:
    def __init__(self, library: Path | None) -> None:
        self._library = library
        self._nodes: dict[int, _Node] = {}
        self._follows = functools.cache(self._is_followed)
        # An adapter may name a module by the end of its name.
        self._modules: dict[str, list[ModuleType]] = defaultdict(list)
        for name, module in list(sys.modules.items()):
            if self._follows(_attributes(module).get("__file__")):
                parts = name.split(".")
                for first in range(len(parts)):
                    self._modules[".".join(parts[first:])].append(module)

    def _is_followed(self, file: object) -> bool:
        """Whether the search enters a file: the library's or its adapter's, or without a library, the
        user's."""
        if not isinstance(file, str) or file.startswith("<"):
            return False
        path = Path(file)
        if self._library is not None:
            return path.is_relative_to(self._library) or "/warpsift/adapters/" in file
        shared = path.is_relative_to(_STANDARD_LIBRARY) or path.resolve().is_relative_to(_WARPSIFT)
        return not shared and {"site-packages", "dist-packages"}.isdisjoint(path.parts)

    def _function(self, function: FunctionType, node: _Node) -> None:
        codes = list(_nested(function.__code__))
        names = {name for code in codes for name in code.co_names}
        used = {name: function.__globals__[name] for name in sorted(names) if name in function.__globals__}
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        parts = [(code.co_code, code.co_names, _text_of(code.co_consts)) for code in codes]
        # A constant that is a string is often a path, which differs between two checkouts.
        numbers = [_attributes(value).get("value", value) for value in used.values()]
        numbers = [number for number in numbers if type(number) in (bool, int, float)]
        node.text = f"{function.__qualname__} {parts} {numbers} {_text_of(defaults)}"
        node.names = names
        node.children += [*used.values(), *defaults]
        node.children += [sys.modules[name] for name in names if name in sys.modules]
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # Its variable has no value yet.
                node.children.append(cell.cell_contents)
        if "/warpsift/adapters/" in function.__code__.co_filename:
            node.children += [constant for code in codes for constant in code.co_consts]
        else:
            node.children = [child for child in node.children if type(child) is not str]

    def _node(self, value: Any) -> _Node:
        if id(value) in self._nodes:
            return self._nodes[id(value)]
        node = self._nodes[id(value)] = _Node(value)
        kind, attributes = type(value), _attributes(value)
        if kind is str:
            node.names = {value}
            node.children += self._modules.get(value, ())
        elif kind in (tuple, list, dict):
            items = value.values() if kind is dict else value
            node.children += [item for item in items if type(item) is not str]
        elif issubclass(kind, ModuleType):
            node.members = attributes if self._follows(attributes.get("__file__")) else {}
        elif issubclass(kind, type):
            if self._follows(_attributes(sys.modules.get(value.__module__)).get("__file__")):
                node.members = vars(value)
                node.children += value.__bases__
        elif kind is functools.partial:
            node.children += [value.func, *value.args, *value.keywords.values()]
        elif kind in (MethodType, staticmethod, classmethod):
            node.children.append(value.__func__)
        elif kind is property:
            node.children.append(value.fget)
        else:
            node.children += [kind, *(attributes[name] for name in _WRAPPED if name in attributes)]
            if kind is FunctionType and self._follows(value.__code__.co_filename):
                self._function(value, node)
        return node

    def texts(self, kernel: object, verbs: Iterable[str]) -> list[str]:
        """Returns a text for each function that the kernel can reach."""
        reached: dict[int, _Node] = {}
        names = {*_IMPLIED, *verbs}
        waiting = [kernel]
        while waiting:
            while waiting:
                node = self._node(waiting.pop())
                if id(node) not in reached:
                    reached[id(node)] = node
                    names |= node.names
                    waiting += node.children
            scopes = [node.members for node in reached.values() if node.members]
            members = (scope[name] for scope in scopes for name in scope.keys() & names)
            waiting = [m for m in members if type(m) is not str and id(self._node(m)) not in reached]
        return sorted(node.text for node in reached.values() if node.text)


def are_wanted() -> bool:
    """Only a comparison needs digests, and the supervisor reads only its first worker's description."""
    return "WARPSIFT_DIGESTS" in os.environ and not _snapshots.is_fork()


def add_to(entries: Iterable[Entry], library: Path | None, sources: Mapping[str, Iterable[Path]]) -> None:
    """Sets the digest of each entry point.

    Args:
        entries: The entry points of one target.
        library: The folder of the package that an adapter tests. None for a file of targets.
        sources: Maps a prefix of entry point names to the CUDA sources of those entry points.
    """
    search = _Search(library)
    content = functools.cache(lambda file: _nvcc.digest([file.read_bytes()]))
    for entry in entries:
        texts = search.texts(entry.kernel, entry.verbs)
        for start, files in sources.items():
            texts += map(content, files) if entry.name.startswith(start) else ()
        entry.digest = _nvcc.digest(text.encode(errors="replace") for text in texts)
