"""Runs the reference of an op that is defined in Python, when the harness calls the verb "reference"."""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import math
from collections.abc import Iterator, Mapping
from typing import Any

from warpsift import _abi
from warpsift._errors import BadTarget
from warpsift._ops.definition import Op
from warpsift._ops.noise import Noise
from warpsift._parameters import Parameters

# All tensors share one ctypes type, because making a type for each size takes longer than a small case.
_Memory = ctypes.c_char * 2**40


class Reference:
    """An op's reference, ready to be called. It raises BadTarget where the reference breaks the schema."""

    def __init__(self, op: Op) -> None:
        self._op = op
        self.place = op.place
        self._library = importlib.import_module(op.arrays)
        self._noisy_run = importlib.import_module(f"warpsift._ops.{op.arrays}_noise").run
        self._names = [argument["name"] for argument in op.schema["arguments"]]
        asking = [parameters for parameters in (op.parameters, op.predicate_parameters) if parameters]
        self._wanted = {*self._names, *(name for parameters in asking for name in parameters.every_name)}
        self._in_place = [
            argument["name"] for argument in op.schema["arguments"] if argument["role"] == "in_out"
        ]
        self._equal = self._library.array_equal if op.arrays == "numpy" else self._library.equal
        self._copy = self._library.copy if op.arrays == "numpy" else self._library.clone
        self._has_unwatched_arithmetic = False

    def call(self, call: _abi.Call) -> str:
        """Fills the results. Returns the predicate's reason if it rejects the target's choices."""
        arguments = {argument.name.decode(): argument for argument in call.arguments[: call.argument_count]}
        noise = arguments.pop("warpsift.noise").tensor
        model = (ctypes.c_double * noise.shape[0]).from_address(noise.data)[:]
        views = {name: self._view(each.tensor) for name, each in arguments.items() if name in self._wanted}
        with self._in_float64():
            results = self._with_errors(views, model) if model[0] else self._exactly(views)
            shown = [
                name for name in self._op.outputs if name in views and arguments[name].role == _abi.IN_OUT
            ]
            remark = self._keep_right_choices(views, results, shown) if shown else ""
        for name, values in results.items():
            views[name][...] = values
        return remark

    def _view(self, tensor: _abi.DLTensor) -> Any:
        if tensor.ndim == 0:
            return tensor.scalar()
        xp, shape = self._library, tensor.shape[: tensor.ndim]
        dtype = xp.int64 if tensor.code == _abi.DL_INT else xp.float64
        if 0 in shape:
            return xp.zeros(shape, dtype=dtype, device="cpu")
        flat = xp.frombuffer(_Memory.from_address(tensor.data), dtype=dtype, count=math.prod(shape))
        return flat.reshape(*shape) if len(shape) > 1 else flat

    @contextlib.contextmanager
    def _in_float64(self) -> Iterator[None]:
        xp = self._library
        if self._op.arrays == "numpy":
            with xp.errstate(all="ignore"):
                yield
            return
        usual = xp.get_default_dtype()
        xp.set_default_dtype(xp.float64)
        try:
            yield
        finally:
            xp.set_default_dtype(usual)

    def _keywords(
        self, parameters: Parameters, views: Mapping[str, Any], outputs: bool = False
    ) -> dict[str, Any]:
        """Returns copies of the arguments that a function takes. One that the case lacks is None."""
        keywords: dict[str, Any] = dict.fromkeys(parameters.names)
        for name, view in views.items():
            wanted = name in parameters.every_name or (parameters.takes_rest and name in self._names)
            if wanted and (outputs or name not in self._op.outputs):
                keywords[name] = self._copy(view) if hasattr(view, "shape") else view
        return keywords

    def _exactly(self, views: Mapping[str, Any]) -> dict[str, Any]:
        keywords = self._keywords(self._op.parameters, views)
        returned = self._op.reference(**keywords)
        for name, value in keywords.items():
            if hasattr(value, "shape") and name not in self._in_place and not self._equal(value, views[name]):
                raise BadTarget(
                    f"it changed its input {name}; declare that with in_place=True, or change a copy"
                )
        return self._results(returned, keywords, views)

    def _with_errors(self, views: Mapping[str, Any], model: list[float]) -> dict[str, Any]:
        """Runs the reference with errors. If some arithmetic escapes them, inputs and results get them
        too."""
        noise = Noise(self._library, model)
        keywords = self._keywords(self._op.parameters, views)
        coarse = self._has_unwatched_arithmetic
        floats = [
            name for name, view in views.items() if coarse and "float" in str(getattr(view, "dtype", ""))
        ]
        for name in floats:
            if keywords.get(name) is not None:
                keywords[name] = noise.moved(keywords[name], noise.roundoff)
        returned, unwatched = self._noisy_run(self._op.reference, keywords, noise)
        self._has_unwatched_arithmetic |= unwatched
        results = self._results(returned, keywords, views)
        return {name: noise.result(value) if name in floats else value for name, value in results.items()}

    def _results(
        self, returned: Any, keywords: Mapping[str, Any], views: Mapping[str, Any]
    ) -> dict[str, Any]:
        outputs = list(self._op.outputs)
        if not isinstance(returned, Mapping):
            values = returned if isinstance(returned, tuple) else () if returned is None else (returned,)
            if not outputs and all(
                any(value is keywords.get(name) for name in self._in_place) for value in values
            ):
                values = ()
            if len(values) != len(outputs):
                wanted = ", ".join(outputs) or f"nothing, and change {', '.join(self._in_place)} in place"
                raise BadTarget(f"it must return {wanted}, but returned {len(values)} values")
            returned = dict(zip(outputs, values, strict=True))
        results = {name: returned.get(name) for name in outputs} | {
            name: keywords.get(name) for name in self._in_place
        }
        return {
            name: self._fitted(name, value, views[name]) for name, value in results.items() if name in views
        }

    def _fitted(self, name: str, value: Any, view: Any) -> Any:
        """Checks a returned value, and converts it to the shape and dtype of `view`."""
        xp = self._library
        if value is None:
            raise BadTarget(f"it returned no {name}")
        wide = value.detach() if getattr(value, "requires_grad", False) else value
        if type(wide) is not type(view) or wide.dtype != xp.float64 or wide.device != view.device:
            wide = xp.asarray(wide, dtype=xp.float64, device="cpu")
        if wide.shape == view.shape and view.dtype == xp.float64:
            return wide
        if math.prod(wide.shape) == math.prod(view.shape) == 1:
            wide = wide.reshape(view.shape)
        if tuple(wide.shape) != tuple(view.shape):
            raise BadTarget(f"it returned {name} with the shape {list(wide.shape)}, not {list(view.shape)}")
        if view.dtype != xp.float64 and not bool(((wide == xp.floor(wide)) & xp.isfinite(wide)).all()):
            raise BadTarget(f"it returned fractions in {name}, and the schema says integers")
        return xp.asarray(wide, dtype=view.dtype)

    def _ask_predicate(self, views: Mapping[str, Any]) -> Any:
        """Returns True, the reason for a rejection, or a truth value for each row."""
        assert self._op.predicate is not None and self._op.predicate_parameters is not None
        verdict = self._op.predicate(**self._keywords(self._op.predicate_parameters, views, outputs=True))
        if isinstance(verdict, str):
            return verdict
        if verdict is None or "bool" not in str(self._library.asarray(verdict).dtype):
            raise BadTarget(f"its predicate must return truth values or a reason, but returned {verdict!r}")
        truths = self._library.asarray(verdict)
        return bool(truths.all()) or (
            truths.reshape(len(truths), -1).all(1) if truths.ndim else "the predicate is false"
        )

    def _keep_right_choices(self, views: Mapping[str, Any], results: dict[str, Any], shown: list[str]) -> str:
        """Replaces the reference's results with the target's, in the rows where the predicate accepts
        those."""
        try:
            verdict = self._ask_predicate(views)
        except (IndexError, RuntimeError, ValueError, AssertionError) as error:
            # A wrong choice, such as an index out of range, may break the predicate.
            verdict = f"the predicate raised {error!r}"
        if verdict is not True and (own := self._ask_predicate({**views, **results})) is not True:
            reason = f": {own}" if isinstance(own, str) else ""
            raise BadTarget(f"its predicate rejects the reference's own answer{reason}")
        for name in shown:
            if verdict is True:
                del results[name]
            elif not isinstance(verdict, str) and len(verdict) == len(views[name]):
                results[name][verdict] = views[name][verdict]
        return verdict if isinstance(verdict, str) else ""
