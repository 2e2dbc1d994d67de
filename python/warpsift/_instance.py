"""Turns a call through the target ABI into a call of a Python function."""

from __future__ import annotations

import ctypes
import functools
import inspect
import math
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any, Protocol

from warpsift import _abi
from warpsift._conversion import first_replacement, representable
from warpsift._entry import Entry
from warpsift._errors import Unavailable
from warpsift._parameters import Parameters


class Arrays(Protocol):
    """The operations that a call needs from an array library, torch or NumPy."""

    library: Any

    def on_stream(self, stream: int) -> AbstractContextManager[None]:
        """Returns the context in which one call runs."""

    def view(self, tensor: _abi.DLTensor) -> Any:
        """Returns the tensor as an array, whose changes the harness will see."""

    def placeholder(self, tensor: _abi.DLTensor) -> Any:
        """Returns an array of the tensor's shape and dtype, without data."""

    def array(self, value: Any) -> Any:
        """Converts an array, a list or a number to an array."""

    def copy(self, destination: Any, source: Any) -> None:
        """Copies between arrays of one shape, casting the dtype."""

    def may_inspect(self, array: Any) -> bool:
        """Whether the host may wait for the array's values in the middle of a call."""


@functools.cache
def arrays_named(name: str) -> Arrays:
    """Imports "torch" or "numpy", and returns its `Arrays`."""
    if name == "numpy":
        from warpsift._numpy_arrays import NumpyArrays

        return NumpyArrays()
    from warpsift._torch_arrays import TorchArrays

    return TorchArrays()


class Instance:
    """An entry point, ready to be called."""

    def __init__(self, entry: Entry) -> None:
        self._entry = entry
        self._arrays = arrays_named(entry.arrays)
        self._functions: dict[str, Callable[..., Any]] = {"run": entry.kernel}
        if inspect.isclass(entry.kernel):
            state = entry.kernel()
            self._functions = {verb: getattr(state, verb) for verb in entry.verbs}

    def call(self, call: _abi.Call) -> str:
        """Runs one verb. Returns a remark, usually empty, for the finding if the result proves wrong."""
        verb = call.verb.decode()
        arguments = {argument.name.decode(): argument for argument in call.arguments[: call.argument_count]}
        if verb == "workspace" and self._entry.workspace_bytes is not None:
            sizer = self._entry.workspace_bytes
            size = sizer(**_keywords(Parameters(sizer), arguments, self._arrays.placeholder, stream=0))
            ctypes.c_int64.from_address(arguments["bytes"].tensor.data).value = int(size)
            return ""
        if verb not in self._functions:
            raise Unavailable(f"{self._entry.name} has no method for the verb {verb}")
        stream = call.stream or 0
        with self._arrays.on_stream(stream):
            keywords = _keywords(self._entry.verbs[verb], arguments, self._arrays.view, stream)
            result = self._functions[verb](**keywords)
            wanted = [
                n for n, argument in arguments.items() if argument.role == _abi.OUTPUT and n not in keywords
            ]
            remarks = [
                self._store(name, self._arrays.view(arguments[name].tensor), self._arrays.array(value))
                for name, value in (self._returned(result, wanted) if wanted else {}).items()
            ]
        return "; ".join(filter(None, remarks))

    def _returned(self, result: Any, wanted: list[str]) -> dict[str, Any]:
        """Matches the function's return values to the outputs that it does not take as parameters."""
        if not isinstance(result, Mapping):
            names = self._entry.returns if self._entry.returns and len(self._functions) == 1 else wanted
            values = result if isinstance(result, tuple) else () if result is None else (result,)
            if len(values) != len(names):
                raise ValueError(f"it must return {', '.join(names)}, but returned {len(values)} values")
            result = dict(zip(names, values, strict=True))
        if missing := [name for name in wanted if result.get(name) is None]:
            raise ValueError(f"it neither returned {', '.join(missing)} nor took a parameter of that name")
        return {name: result[name] for name in wanted}

    def _store(self, name: str, output: Any, value: Any) -> str:
        """Fills an output, or only its leading rows. The harness checks that enough rows were written.

        Returns a remark if the output's dtype cannot hold one of the values.
        """
        shape, given = tuple(output.shape), tuple(value.shape)
        if math.prod(shape) == math.prod(given) == 1:
            value = value.reshape(shape)
        elif len(given) == len(shape) and given[1:] == shape[1:] and given[0] < shape[0]:
            output = output[: given[0]]
        elif given != shape:
            raise ValueError(f"{name} must have shape {list(shape)}, but what it returned has {list(given)}")
        if value.dtype == output.dtype:
            self._arrays.copy(output, value)
            return ""
        prepared, replaced = representable(self._arrays.library, value, output.dtype)
        self._arrays.copy(output, prepared)
        if replaced is None or not self._arrays.may_inspect(value):
            return ""
        return first_replacement(name, value, output, replaced)


def _keywords(
    parameters: Parameters,
    arguments: Mapping[str, _abi.Argument],
    to_array: Callable[[_abi.DLTensor], Any],
    stream: int,
) -> dict[str, Any]:
    """Returns the values for a function's parameters. `**rest` gets every argument but the outputs."""
    keywords: dict[str, Any] = dict.fromkeys(parameters.names)
    if "stream" in keywords:
        keywords["stream"] = stream
    for name, argument in arguments.items():
        if name in keywords or (parameters.takes_rest and argument.role != _abi.OUTPUT):
            tensor = argument.tensor
            keywords[name] = tensor.scalar() if tensor.is_scalar() else to_array(tensor)
    return keywords
