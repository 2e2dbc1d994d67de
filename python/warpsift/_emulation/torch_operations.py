"""Runs one of torch's operations on the emulator's tensors, or records it in a CUDA graph."""

from __future__ import annotations

import ctypes
import functools
from typing import Any

import torch
from torch import Tensor

from warpsift._emulation import runtime
from warpsift._errors import Declined, Unavailable

_CPU, _CUDA, _META = torch.device("cpu"), torch.device("cuda", 0), torch.device("meta")
# The third argument of these operations asks for float32 from 16 bits, which only a GPU supports.
_SOFTMAXES = {torch.ops.aten._softmax.default, torch.ops.aten._log_softmax.default}


def on_host(tensor: Tensor) -> Tensor:
    """A CPU tensor over the same bytes. It does not keep them alive."""
    if not tensor.is_cuda:
        return tensor
    storage = tensor.untyped_storage()
    if storage.nbytes() == 0:
        # The operation is expected to resize an `out=` tensor that has no elements.
        return torch.empty(tensor.shape, dtype=tensor.dtype, device=_CPU)
    bytes_ = torch._C._construct_storage_from_data_pointer(storage.data_ptr(), _CPU, storage.nbytes())
    view = torch.empty(0, dtype=tensor.dtype, device=_CPU)
    return view.set_(bytes_, tensor.storage_offset(), tensor.shape, tensor.stride())


def _like(tensor: Tensor, device: torch.device) -> Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=device)


def _fill(tensor: Tensor, values: Tensor) -> Tensor:
    if values.device != _META:
        on_host(tensor).copy_(values)
    return tensor


def _host_generator(generator: torch.Generator) -> torch.Generator:
    """As on a GPU, the numbers depend on the seed and the offset, and each operation moves the offset on."""
    offset = generator.get_offset()
    generator.set_offset(offset + 4)
    return torch.Generator(_CPU).manual_seed(hash((generator.initial_seed(), offset)))


@functools.cache
def _tensor_places(operation: Any) -> list[int]:
    required = (a for a in operation._schema.arguments if not a.kwarg_only)
    return [place for place, argument in enumerate(required) if isinstance(argument.type, torch.TensorType)]


class _Translation:
    """Carries the arguments of one operation to another device, and its results back."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._originals: dict[int, tuple[Tensor, Tensor]] = {}

    def call(self, operation: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        there = list(map(self._there, arguments))
        if operation in _SOFTMAXES and there[2]:
            there = [there[0].float(), there[1], False]
        elif any(not isinstance(there[place], Tensor) for place in _tensor_places(operation)):
            # A number in place of a tensor arrives as a number, and may need another overload.
            operation = operation.overloadpacket
        return operation(*there, **{key: self._there(value) for key, value in keywords.items()})

    def _there(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            moves = self._device == _META and (value.is_cuda or value.dim() > 0)
            twin = _like(value, _META) if moves else on_host(value)
            self._originals[id(twin)] = (value, twin)
            return twin
        if isinstance(value, list | tuple):
            return [self._there(element) for element in value]
        if isinstance(value, torch.device):
            return self._device
        if isinstance(value, torch.Generator) and value.device.type == "cuda":
            return _host_generator(value)
        return value

    def back(self, result: Any) -> Any:
        if isinstance(result, list | tuple):
            return type(result)(map(self.back, result))
        if not isinstance(result, Tensor):
            return result
        if id(result) not in self._originals:
            return _fill(torch.empty_like(result, device=_CUDA), result)
        original = self._originals[id(result)][0]
        if original.shape != result.shape or original.stride() != result.stride():
            copy = result.clone()
            _fill(original.resize_(result.shape), copy)
        return original


@functools.cache
def _generator_place(operation: Any) -> int | None:
    """The index of a random operation's generator. Raises if the CPU lacks the operation."""
    if not torch._C._dispatch_has_computed_kernel_for_dispatch_key(operation.name(), "CPU"):
        raise Unavailable(f"{operation.name()} has no kernel that runs without a GPU")
    names = [argument.name for argument in operation._schema.arguments]
    return names.index("generator") if "generator" in names else None


def _waits_for_device(operation: Any, arguments: tuple[Any, ...]) -> bool:
    if operation is torch.ops.aten.copy_.default:
        return arguments[0].is_cuda != arguments[1].is_cuda and not any(arguments[2:])
    return torch.Tag.data_dependent_output in operation.tags


def _store(results: Any, values: Any) -> None:
    if isinstance(results, list | tuple):
        for result, value in zip(results, values, strict=True):
            _store(result, value)
    elif isinstance(results, Tensor) and results.data_ptr() != values.data_ptr():
        _fill(results, values)


def _frozen(value: Any) -> Any:
    """Fixes what a graph keeps from its capture: a tensor's address and layout, or a number's value."""
    if isinstance(value, list | tuple):
        return [_frozen(element) for element in value]
    if not isinstance(value, Tensor):
        return value
    return value.detach() if value.is_cuda or value.dim() > 0 else value.clone()


def _record(operation: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Allocates the results now, and leaves the work to each replay."""
    stream = torch._C._cuda_getCurrentRawStream(0)

    def wait_for_stream() -> None:
        runtime.require(runtime.library().cudaStreamSynchronize(ctypes.c_void_p(stream)))

    if _waits_for_device(operation, arguments):
        wait_for_stream()
    if operation.name().partition(".")[0].endswith("_") and operation._schema.returns:
        results = arguments[0]
    else:
        shapes = _Translation(_META)
        try:
            results = shapes.back(shapes.call(operation, arguments, keywords))
        except RuntimeError as error:
            if torch.Tag.dynamic_output_shape in operation.tags:
                wait_for_stream()
            if isinstance(error, NotImplementedError):
                raise Declined(f"{operation.name()} cannot be captured without a GPU") from error
            raise
    held, held_arguments = _frozen(results), tuple(_frozen(arguments))
    held_keywords = {key: _frozen(value) for key, value in keywords.items()}

    def replay() -> None:
        with torch.inference_mode():
            _store(held, _Translation(_CPU).call(operation, held_arguments, held_keywords))

    runtime.record(stream, replay)
    return results


def run(operation: Any, /, *arguments: Any, **keywords: Any) -> Any:
    """Stands in for the CUDA kernel of every operation."""
    place = _generator_place(operation)
    if place is not None and place >= len(arguments) and keywords.get("generator") is None:
        keywords["generator"] = torch.cuda.default_generators[0]
    if runtime.is_capturing():
        return _record(operation, arguments, keywords)
    translation = _Translation(_CPU)
    try:
        return translation.back(translation.call(operation, arguments, keywords))
    except NotImplementedError as error:
        raise Unavailable(f"torch cannot run {operation.name()} without a GPU: {error}") from None
