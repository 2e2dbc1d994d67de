"""Copies functions and classes out of this package as source text, with all that they use."""

from __future__ import annotations

import ast
import dis
import functools
import importlib
import inspect
import sys
import textwrap
from collections.abc import Iterator, Mapping
from types import CodeType, ModuleType
from typing import Any

from warpsift._errors import Unavailable

# A repro does not import warpsift, so it gets these replacements for the package's public names.
_EXTENSION = """\
def extension(*sources, include=(), flags=(), architecture=None):
    home = Path(sys._getframe(1).f_code.co_filename).parent
    files, folders = [str(home / name) for name in sources], [str(home / name) for name in include]
    text = "".join(Path(file).read_text() for file in files)
    settings = {"extra_include_paths": folders, "extra_cuda_cflags": list(flags)}
    if "TVM_FFI_DLL_EXPORT" in text:
        import shutil

        import tvm_ffi.cpp

        toolkit = Path(shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc").resolve().parents[1]
        folders.append(str(toolkit / "include"))
        return tvm_ffi.cpp.load("repro", sources=files, **settings)
    import torch.utils.cpp_extension

    is_module = "PYBIND11_MODULE" in text
    module = torch.utils.cpp_extension.load("repro", files, is_python_module=is_module, **settings)
    return module if is_module else torch.ops"""
STAND_INS = {
    "device": ("", "def device():\n    return DEVICE"),
    "compiling": ("import contextlib", "@contextlib.contextmanager\ndef compiling():\n    yield"),
    "extension": ("import sys", _EXTENSION),
    "Declined": ("import pytest", "Declined = pytest.skip.Exception"),
    "Unavailable": ("import pytest", "Unavailable = pytest.skip.Exception"),
}
_STAND_IN_MODULES = ("warpsift", "warpsift._errors", "warpsift._host")
# A repro may import these modules at its top, before it has set up the environment.
_HARMLESS = {*sys.stdlib_module_names, "numpy", "torch"}


def _is_ours(module: str | None) -> bool:
    return module is not None and module.partition(".")[0] == "warpsift"


@functools.cache
def _parsed(module: ModuleType) -> tuple[str, ast.Module]:
    source = inspect.getsource(module)
    return source, ast.parse(source)


def _bindings(statements: list[ast.stmt], name: str) -> Iterator[ast.stmt]:
    """Yields the statements of a module that bind a name. An import is cut down to that one name."""
    for node in statements:
        if isinstance(node, ast.Import):
            aliases = [a for a in node.names if (a.asname or a.name.partition(".")[0]) == name]
            yield from (ast.Import([alias]) for alias in aliases)
        elif isinstance(node, ast.ImportFrom):
            aliases = [a for a in node.names if (a.asname or a.name) == name]
            yield from (ast.ImportFrom(node.module, [alias], node.level) for alias in aliases)
        elif isinstance(node, ast.If):
            yield from _bindings(node.body + node.orelse, name)
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield from [node] if node.name == name else []
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            stored = (n for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
            yield from [node] if any(n.id == name for n in stored) else []


def _globals_of(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _globals_of(constant)


def _closure(value: Any) -> dict[str, Any]:
    """The variables that a nested function, or the methods of a nested class, have captured."""
    members = vars(value).values() if inspect.isclass(value) else [value]
    functions = [inspect.unwrap(member) for member in members if callable(member)]
    captured = [inspect.getclosurevars(f).nonlocals for f in functions if inspect.isfunction(f)]
    return {name: item for each in captured for name, item in each.items() if name != "__class__"}


def _lambda_source(function: Any, module: ModuleType) -> str:
    source, tree = _parsed(module)
    line = function.__code__.co_firstlineno
    found = [node for node in ast.walk(tree) if isinstance(node, ast.Lambda) and node.lineno == line]
    if len(found) != 1:
        raise Unavailable(f"{module.__file__}:{line}: a repro cannot tell the lambdas of one line apart")
    return f"({ast.get_source_segment(source, found[0])})"


class Excerpt:
    """Collects the source text that some values need. The text uses a global `DEVICE`, and no warpsift."""

    def __init__(self) -> None:
        self.imports: set[str] = set()
        self.statements: list[str] = []
        self._defined: dict[str, object] = {}

    def expression(self, value: Any) -> str:
        """Returns an expression for `value`, and adds the imports and statements that it needs."""
        if value is None or type(value) in (bool, int, str):
            return repr(value)
        if type(value) is float:
            return f"float({str(value)!r})"
        if type(value) in (list, tuple):
            items = ", ".join(map(self.expression, value))
            return f"[{items}]" if type(value) is list else f"({items}{',' * (len(value) == 1)})"
        if type(value) is dict:
            return f"{{{', '.join(f'{self.expression(k)}: {self.expression(v)}' for k, v in value.items())}}}"
        if isinstance(value, functools.partial):
            self.imports.add("import functools")
            words = [self.expression(item) for item in (value.func, *value.args)]
            words += [f"{key}={self.expression(item)}" for key, item in value.keywords.items()]
            return f"functools.partial({', '.join(words)})"
        if isinstance(value, ModuleType) and not _is_ours(value.__name__):
            self._import(f"import {value.__name__}", value.__name__)
            return value.__name__
        if type(value).__module__ == "torch" and type(value).__name__ == "dtype":
            self.imports.add("import torch")
            return repr(value)
        if inspect.ismethod(value) and inspect.isclass(value.__self__):
            return f"{self.expression(value.__self__)}.{value.__name__}"
        return self._named(value)

    def stand_in(self, name: str) -> None:
        needed, text = STAND_INS[name]
        if self._is_new(name, text):
            self.imports.update([needed] if needed else [])
            self.statements.append(text)

    def _named(self, value: Any) -> str:
        # Triton keeps the function that it was given as `fn`.
        plain = getattr(value, "fn", value)
        module = sys.modules.get(getattr(plain, "__module__", ""))
        path: str = getattr(plain, "__qualname__", "")
        if module is None or not path or ("<" in path and not _is_ours(module.__name__)):
            raise Unavailable(f"a repro cannot express {value!r} as source code")
        if not _is_ours(module.__name__):
            return f"{self.expression(module)}.{path}"
        if "<" not in path:
            self._define(module, path.partition(".")[0])
            return path
        name: str = plain.__name__
        if name == "<lambda>":
            return self._copied(_lambda_source(plain, module), module, _closure(plain))
        if self._is_new(name, value):
            source = textwrap.dedent(inspect.getsource(plain))
            self.statements.append(self._copied(source, module, _closure(plain)))
        return name

    def _is_new(self, name: str, value: object) -> bool:
        if name not in self._defined:
            self._defined[name] = value
            return True
        if self._defined[name] is not value and self._defined[name] != value:
            raise Unavailable(f"a repro would need two things named {name}")
        return False

    def _import(self, statement: str, module: str) -> None:
        if module.partition(".")[0] in _HARMLESS:
            self.imports.add(statement)
        elif statement not in self.statements:
            self.statements.append(statement)

    def _define(self, module: ModuleType, name: str) -> None:
        """Adds the statements that define `name` as a module of this package does."""
        if module.__name__ in _STAND_IN_MODULES:
            if name not in STAND_INS:
                raise Unavailable(f"a repro cannot do without warpsift.{name}")
            return self.stand_in(name)
        source, tree = _parsed(module)
        for node in _bindings(tree.body, name):
            if isinstance(node, ast.ImportFrom) and _is_ours(node.module):
                original = node.names[0].name
                self._define(importlib.import_module(node.module or ""), original)
                if original != name and self._is_new(name, vars(module)[name]):
                    self.statements.append(f"{name} = {original}")
            elif isinstance(node, ast.Import | ast.ImportFrom):
                self._import(ast.unparse(node), getattr(node, "module", None) or node.names[0].name)
            elif self._is_new(name, vars(module)[name]):
                first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
                lines = source.splitlines()[first - 1 : node.end_lineno]
                self.statements.append(self._copied(textwrap.dedent("\n".join(lines)), module, {}))

    def _copied(self, text: str, module: ModuleType, closure: Mapping[str, Any]) -> str:
        """Defines every name that a piece of this package's source uses, and returns that source.

        A use such as `module.name` of one of this package's modules becomes plain `name`.
        """
        space = {**vars(module), **closure}
        lines = text.encode().splitlines()
        nodes = list(ast.walk(ast.parse(text)))
        for node in nodes:
            if isinstance(node, ast.ImportFrom) and _is_ours(node.module):
                raise Unavailable(f"a repro cannot import {node.module} inside a function")
        owners = [n for n in nodes if isinstance(n, ast.Attribute) and isinstance(n.value, ast.Name)]
        for use in sorted(owners, key=lambda n: (n.lineno, n.col_offset), reverse=True):
            owner = space.get(ast.unparse(use.value))
            if isinstance(owner, ModuleType) and _is_ours(owner.__name__):
                self._define(owner, use.attr)
                line = lines[use.lineno - 1]
                lines[use.lineno - 1] = line[: use.col_offset] + line[(use.value.end_col_offset or 0) + 1 :]
        text = b"\n".join(lines).decode()

        # The text is compiled without this module's future imports, so annotations count as uses too.
        for name in dict.fromkeys(_globals_of(compile(text, "<repro>", "exec", dont_inherit=True))):
            if name not in closure:
                self._define(module, name)
            elif self._is_new(name, closure[name]):
                self.statements.append(f"{name} = {self.expression(closure[name])}")
        return text.rstrip()
