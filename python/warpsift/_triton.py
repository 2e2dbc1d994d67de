"""What a worker does for Triton, if and when a target imports it."""

from __future__ import annotations

import ast
import importlib
import importlib.abc
import importlib.machinery
import os
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from warpsift._host import compiling, device, note

# What compiles a kernel, and what compiles its launcher with the C compiler.
_COMPILERS = (("triton", "compile"), ("triton.compiler", "compile"), ("triton.runtime.build", "_build"))
_TORCH_DTYPES = {
    "fp32": "float32",
    "fp16": "float16",
    "bf16": "bfloat16",
    "fp8e4nv": "float8_e4m3fn",
    "fp8e5": "float8_e5m2",
}


def _visit_loop(transformer: Any, loop: ast.For) -> ast.AST:
    """Makes a loop's counter a tensor, as the compiler does. The interpreter's is an int, with no `.to`."""
    called = ast.unparse(loop.iter.func) if isinstance(loop.iter, ast.Call) else ""
    if isinstance(loop.target, ast.Name) and called.rpartition(".")[2] == "range":
        # The interpreter converts whatever is assigned.
        (assignment,) = ast.parse(f"{loop.target.id} = {loop.target.id}").body
        loop.body.insert(0, assignment)
    transformer.generic_visit(loop)
    return loop


def _mend(interpreter: Any) -> None:
    """Where the interpreter raises on a kernel that compiles, the kernel would get the blame."""
    interpreter.ASTTransformer.visit_For = _visit_loop
    patch_tensor = interpreter._patch_lang_tensor

    def patch_tensor_and_index(tensor: Any, *rest: Any) -> None:
        patch_tensor(tensor, *rest)
        # A loop bound is an array of one element, which NumPy 2.4 and later refuse to pass to int().
        tensor.__index__ = lambda self: int(self.handle.data.item())

    interpreter._patch_lang_tensor = patch_tensor_and_index


def _round_as_a_gpu(interpreter: Any) -> None:
    """The interpreter truncates to bfloat16, and rounds to float8 upwards and without saturation."""
    convert = interpreter._convert_float

    def to_nearest(numbers: Any, source: Any, target: Any, mode: Any) -> Any:
        names = _TORCH_DTYPES.get(source.name), _TORCH_DTYPES.get(target.name)
        if None in names or mode == interpreter._ir.ROUNDING_MODE.RTZ:
            return convert(numbers, source, target, mode)
        torch = importlib.import_module("torch")
        before, after = (getattr(torch, str(name)) for name in names)
        wide = torch.frombuffer(bytearray(numbers.tobytes()), dtype=before).float()
        if after.itemsize == 1:
            wide = wide.clamp(torch.finfo(after).min, torch.finfo(after).max)
        return wide.to(after).view(getattr(torch, f"int{8 * after.itemsize}")).numpy().reshape(numbers.shape)

    interpreter._convert_float = to_nearest


def correct_interpreter() -> None:
    """All that changes what the interpreter computes. A repro gets a copy of this function."""
    interpreter = importlib.import_module("triton.runtime.interpreter")
    _mend(interpreter)
    _round_as_a_gpu(interpreter)


def _hasten(interpreter: Any) -> None:
    """The interpreter patches all of triton.language again at each call of a device function, tl.sum too.

    That is half its time. Once a launch for each module is enough.
    """
    patch_lang, launch = interpreter._patch_lang, interpreter.GridExecutor.__call__
    patched: set[int] = set()

    def patch_once(function: Any) -> Any:
        if id(function.__globals__) in patched:
            return None
        patched.add(id(function.__globals__))
        return patch_lang(function)

    def launch_afresh(*arguments: Any, **keywords: Any) -> Any:
        patched.clear()
        return launch(*arguments, **keywords)

    interpreter._patch_lang, interpreter.GridExecutor.__call__ = patch_once, launch_afresh


class _Loader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        with compiling():
            super().exec_module(module)
        for owner, name in _COMPILERS:
            if function := getattr(sys.modules.get(owner), name, None):
                setattr(sys.modules[owner], name, compiling()(function))
        if os.environ.get("TRITON_INTERPRET") == "1":
            note("Triton kernels ran in Triton's interpreter: races and GPU tile sizes went untested.")
            correct_interpreter()
            _hasten(importlib.import_module("triton.runtime.interpreter"))


class _Finder(importlib.abc.MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name != "triton":
            return None
        specs = (finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, specs), None)
        if spec is not None and isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec


def prepare() -> None:
    """Keeps Triton's compilations off the hang clock, and without a GPU switches its interpreter on."""
    if device() == "cpu":
        os.environ["TRITON_INTERPRET"] = "1"
    sys.meta_path.insert(0, _Finder())
