"""Triton's interpreter, for a kernel that the emulator cannot run and for repros on a machine with no GPU."""

from __future__ import annotations

import ast
import contextlib
import functools
import importlib
from collections.abc import Iterator, Sequence
from typing import Any
from unittest import mock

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


@functools.cache
def prepare() -> Any:
    """Returns the interpreter's module, corrected."""
    correct_interpreter()
    return importlib.import_module("triton.runtime.interpreter")


@contextlib.contextmanager
def _language_restored() -> Iterator[None]:
    """Undoes the interpreter's patches of triton.language, which would break the next compilation.

    Triton undoes only those for the kernel itself, and before version 3.6 none.
    """
    language = importlib.import_module("triton.language")
    classes = [value for value in vars(language.core).values() if isinstance(value, type)]
    saved = [(owner, dict(vars(owner))) for owner in (language, language.core, language.math, *classes)]
    try:
        yield
    finally:
        for owner, attributes in saved:
            for name, value in list(vars(owner).items()):
                if name not in attributes:
                    delattr(owner, name)
                elif value is not attributes[name]:
                    setattr(owner, name, attributes[name])


def launch(kernel: Any, grid: tuple[int, ...], values: Sequence[Any]) -> None:
    """Interprets one launch of a function that was decorated for the compiler, and those that it calls."""
    interpreter = prepare()

    def call(function: Any, *arguments: Any, **keywords: Any) -> Any:
        return interpreter.InterpretedFunction(function.fn)(*arguments, **keywords)

    with _language_restored(), mock.patch.object(type(kernel), "__call__", call):
        interpreter.InterpretedFunction(kernel.fn).run(*values, grid=grid, warmup=False)
