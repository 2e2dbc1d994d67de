"""Implements `warpsift.op`, which defines an op by a schema and a reference."""

from __future__ import annotations

import functools
import inspect
import json
import numbers
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

from warpsift._errors import BadTarget
from warpsift._ops.domains import Domain
from warpsift._ops.sizes import Dimension, Expression, Size, expression
from warpsift._parameters import Parameters

# The ops defined so far, by name. An entry point may give just the name, as the output of `probe` does.
DEFINED: dict[str, Op] = {}

Returns = Domain | tuple[Domain, ...] | Mapping[str, Domain] | None


class _Schema:
    """Converts keys to JSON, and collects the sizes that they use. A size follows those that bound it."""

    def __init__(self) -> None:
        self.sizes: dict[str, dict[str, Any]] = {}
        self._declared: dict[str, Size] = {}

    def json(self, keys: Mapping[str, Any]) -> dict[str, Any]:
        given = {key: value for key, value in keys.items() if value is not None}
        if "shape" in given:
            given["shape"] = [expression(dimension) for dimension in given["shape"]]
        return {
            key: self._value(key, value)
            for key, value in given.items()
            if value is not False or key == "empty"
        }

    def _value(self, key: str, value: Any) -> Any:
        if isinstance(value, Expression):
            for size in value.sizes:
                self._add(size)
            return value.text
        if isinstance(value, str | bool):
            return value
        if isinstance(value, numbers.Integral):
            return int(value)
        if isinstance(value, numbers.Real):
            return float(value) if abs(float(value)) < float("inf") else str(value)
        if isinstance(value, Iterable) and not isinstance(value, Mapping):
            return [self._value(key, item) for item in value]
        raise BadTarget(f"{key} cannot be {value!r}")

    def _add(self, size: Size) -> None:
        if self._declared.setdefault(size.text, size) is size and size.text in self.sizes:
            return
        keys = self.json(size.keys)
        if self.sizes.setdefault(size.text, keys) != keys:
            raise BadTarget(f"two different sizes are named {size.text}")


def _named_outputs(returns: Returns) -> dict[str, Any]:
    if isinstance(returns, Mapping):
        return dict(returns)
    if isinstance(returns, tuple | list):
        return {f"out{place}": domain for place, domain in enumerate(returns)}
    return {} if returns is None else {"out": returns}


class Op:
    """An op that a user has defined. Calling it calls the reference."""

    def __init__(
        self,
        name: str,
        reference: Callable[..., Any],
        arguments: Mapping[str, Any],
        returns: Returns,
        predicate: Callable[..., Any] | None,
        arrays: str,
        work: Dimension | None,
    ) -> None:
        functools.update_wrapper(self, reference, updated=())
        self.name = name
        self.reference = reference
        self.predicate = predicate
        self.arrays = arrays
        code = getattr(inspect.unwrap(reference), "__code__", None)
        self.place = f"{code.co_filename}:{code.co_firstlineno}" if code else repr(reference)
        self.outputs = _named_outputs(returns)
        try:
            if arrays not in ("torch", "numpy"):
                raise BadTarget(f'arrays must be "torch" or "numpy", not {arrays!r}')
            self.parameters = Parameters(reference)
            self.predicate_parameters = Parameters(predicate) if predicate else None
            self.schema = self._schema(arguments, work)
            self._check_parameters(arguments)
        except BadTarget as error:
            raise BadTarget(f"{self.place}: op {name}: {error}") from None
        if DEFINED.setdefault(name, self).place != self.place:
            raise BadTarget(f"{self.place}: op {name} is defined at {DEFINED[name].place} too")
        DEFINED[name] = self

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.reference(*arguments, **keywords)

    def _schema(self, arguments: Mapping[str, Any], work: Dimension | None) -> dict[str, Any]:
        schema = _Schema()
        chosen = self.predicate_parameters.names if self.predicate_parameters else []
        listed = []
        for role, group in (("input", arguments), ("output", self.outputs)):
            for name, given in group.items():
                domain = Domain("size", value=given) if isinstance(given, Expression) else given
                if not isinstance(domain, Domain):
                    raise BadTarget(
                        f"argument {name}: {given!r} is not a domain, such as warpsift.Floats(...)"
                    )
                if role == "output" and domain.in_place:
                    raise BadTarget(f"argument {name}: a tensor that is changed in place is not returned")
                keys = {"name": name, "role": "in_out" if domain.in_place else role, **domain.keys}
                try:
                    listed.append(schema.json({**keys, "given": role == "output" and name in chosen}))
                except BadTarget as error:
                    raise BadTarget(f"argument {name}: {error}") from None
        summary = (inspect.getdoc(self.reference) or "").partition("\n")[0].removesuffix(".")
        head = schema.json({"name": self.name, "summary": summary or None, "work": work})
        return dict(
            json.loads(json.dumps({**head, "sizes": list(schema.sizes.values()), "arguments": listed}))
        )

    def _check_parameters(self, arguments: Mapping[str, Any]) -> None:
        known = [*arguments, *(size["name"] for size in self.schema["sizes"])]
        for who, parameters, allowed in (
            ("the reference", self.parameters, known),
            ("the predicate", self.predicate_parameters, [*known, *self.outputs]),
        ):
            for name in parameters.names if parameters else ():
                if name not in allowed:
                    raise BadTarget(
                        f"{who} takes {name}, but there are only {', '.join(dict.fromkeys(allowed))}"
                    )
        if self.predicate_parameters and self.outputs.keys().isdisjoint(self.predicate_parameters.names):
            raise BadTarget(f"the predicate must take one of the outputs: {', '.join(self.outputs)}")
        for name, domain in arguments.items():
            # A kernel may need a count or a size as an argument, where the reference takes it from a shape.
            unneeded = isinstance(domain, Expression) or domain.keys["domain"] == "count"
            if name not in self.parameters.every_name and not self.parameters.takes_rest and not unneeded:
                raise BadTarget(f"argument {name}: the reference has no parameter of that name")


def op(
    name: str,
    /,
    *,
    returns: Returns = None,
    predicate: Callable[..., Any] | None = None,
    arrays: Literal["torch", "numpy"] = "torch",
    work: Dimension | None = None,
    **arguments: Domain | Expression,
) -> Callable[[Callable[..., Any]], Op]:
    """Defines an op by decorating its reference.

    The reference receives float64 and int64 tensors on the CPU, without padding rows.

    Args:
        name: The op's name, such as "my.rms_norm".
        returns: The domain of the output, which is named `out`. For several outputs, give a tuple (they are
            named `out0`, `out1` and so on) or a dict by name.
        predicate: Where several answers are right, a function that judges the outputs that it takes as
            parameters. It may take inputs too. It returns a truth value, a truth value for each row, or a
            string with the reason for a rejection.
        arrays: Whether the reference receives torch tensors or NumPy arrays.
        work: The number of steps that the reference takes, if that far exceeds the size of every tensor.
        arguments: The domain of each input. A `Size` is passed as a host integer.
    """
    if not isinstance(name, str):
        raise BadTarget('warpsift.op needs a name, as in @warpsift.op("my.rms_norm", x=..., returns=...)')
    return lambda reference: Op(name, reference, arguments, returns, predicate, arrays, work)
