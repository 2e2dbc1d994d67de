"""Entry points: a function or a class, the op that it implements, and its contract."""

from __future__ import annotations

import inspect
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeVar

from warpsift._errors import BadTarget
from warpsift._ops.definition import Op
from warpsift._parameters import Parameters

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

# Parameters that any op's function may name, and that are not the op's arguments.
_GENERAL_PARAMETERS = ("stream", "workspace")
_MARK = "__warpsift_entries__"


class Entry:
    """One entry point. `target` is the usual way to make one; an adapter may make them in a loop.

    Args:
        op: The name of a built-in op, such as "sampler.filter", or an op that `warpsift.op` has defined.
        kernel: A function, or a class with a public method for each verb of a stateful op.
        name: May contain letters, digits, '_', '-' and '.'. It defaults to the kernel's name.
        arrays: Whether the kernel receives torch tensors or NumPy arrays.
        returns: The names of the outputs that the kernel returns, in order. It defaults to the op's
            mandatory outputs that are not parameters of the kernel, in the op's order.
        workspace_bytes: A function that returns the size of the `workspace` parameter. It takes arguments
            by name as the kernel does, and may look only at their shapes and dtypes.
        cases: The default number of cases for `check`. Set it for a slow kernel.
        unavailable: The reason why the kernel cannot run on this machine, if it cannot.
        left_out: Maps each feature that the contract leaves untested to the reason, for the report.
        contract: Every other keyword is a key of the contract.
    """

    def __init__(
        self,
        op: str | Op,
        kernel: Callable[..., Any],
        *,
        name: str | None = None,
        arrays: Literal["torch", "numpy"] = "torch",
        returns: Sequence[str] = (),
        workspace_bytes: Callable[..., int] | None = None,
        cases: int | None = None,
        unavailable: str | None = None,
        left_out: Mapping[str, str] | None = None,
        **contract: Any,
    ) -> None:
        self.op = op.name if isinstance(op, Op) else op
        self.kernel = kernel
        self.name: str = name or getattr(kernel, "__name__", "")
        self.arrays = arrays
        self.returns = [returns] if isinstance(returns, str) else list(returns)
        self.workspace_bytes = workspace_bytes
        self.cases = cases
        self.digest: str | None = None
        self.unavailable = unavailable
        self.left_out = _reasons(self.name, {} if left_out is None else left_out)
        if not re.fullmatch(r"[A-Za-z0-9_.-]+", self.name):
            raise BadTarget(f"{kernel!r} needs a name=... of letters, digits, '_', '-' and '.'")
        if arrays not in ("torch", "numpy"):
            raise BadTarget(f'{self.name}: arrays must be "torch" or "numpy", not {arrays!r}')
        self.verbs = _verbs(kernel)
        self.contract = self._completed(contract)

    def _completed(self, declared: dict[str, Any]) -> dict[str, Any]:
        """Returns the declared contract, with the keys that the kernel's parameters imply."""
        try:
            contract: dict[str, Any] = json.loads(json.dumps(declared, allow_nan=False))
        except (TypeError, ValueError) as error:
            raise BadTarget(f"{self.name}: the contract must be plain JSON values: {error}") from None
        named = [name for verb in self.verbs.values() for name in verb.names]
        optional = [name for verb in self.verbs.values() for name in verb.optional]
        for key, implied in (("arguments", named + self.returns), ("omissible", optional)):
            given = contract.get(key, [])
            if not isinstance(given, list):
                raise BadTarget(f"{self.name}: {key} must be a list of names, not {given!r}")
            contract[key] = [
                name for name in dict.fromkeys(given + implied) if name not in _GENERAL_PARAMETERS
            ]
            if not contract[key]:
                del contract[key]
        if self.workspace_bytes is not None:
            contract.setdefault("workspace", "garbage")
        elif "workspace" in named or contract.get("workspace", "none") != "none":
            raise BadTarget(f"{self.name}: a workspace needs workspace_bytes=..., a function that sizes it")
        return contract

    def _keywords(self) -> list[str]:
        """Returns the decorator's keywords other than the contract, as source text that `probe` prints."""
        given = {
            "name": self.name != getattr(self.kernel, "__name__", "") and self.name,
            "arrays": self.arrays != "torch" and self.arrays,
            "returns": self.returns,
            "cases": self.cases,
        }
        keywords = [f"{key}={json.dumps(value, default=str)}" for key, value in given.items() if value]
        if self.workspace_bytes is not None:
            name = getattr(self.workspace_bytes, "__name__", "")
            keywords.append(f"workspace_bytes={name if name.isidentifier() else '...'}")
        return keywords

    def description(self) -> dict[str, Any]:
        """Returns this entry point's part of the target's JSON description."""
        optional: dict[str, Any] = {
            "unavailable": self.unavailable,
            "digest": self.digest,
            "cases": self.cases,
            "left_out": self.left_out,
            "keywords": self._keywords(),
        }
        present = {key: value for key, value in optional.items() if value}
        if "run" in self.verbs:
            present["guarded"] = self.verbs["run"].names
        return {"name": self.name, "op": self.op, "contract": self.contract, **present}


def _reasons(name: str, left_out: object) -> dict[str, str]:
    if isinstance(left_out, Mapping) and all(
        isinstance(text, str) and text.strip() for pair in left_out.items() for text in pair
    ):
        return dict(left_out)
    raise BadTarget(
        f'{name}: left_out must give a reason for each key, as in {{"far": "it copies its input"}}'
    )


def _verbs(kernel: Callable[..., Any]) -> dict[str, Parameters]:
    if not inspect.isclass(kernel):
        return {"run": Parameters(kernel)}
    methods = inspect.getmembers(kernel, inspect.isfunction)
    return {
        verb: Parameters(method, skip_self=not isinstance(inspect.getattr_static(kernel, verb), staticmethod))
        for verb, method in methods
        if not verb.startswith("_")
    }


def target(op: str | Op, **keywords: Any) -> Callable[[Kernel], Kernel]:
    """Marks a function or a class as an entry point for `op`, and returns it unchanged.

    The keywords are those of `Entry`. Stack the decorator, with a `name` each, to test several contracts.
    """
    if not isinstance(op, str | Op):
        raise BadTarget('warpsift.target needs an op or its name, as in @warpsift.target("sampler.filter")')

    def mark(kernel: Kernel) -> Kernel:
        setattr(kernel, _MARK, [Entry(op, kernel, **keywords), *entries_of(kernel)])
        return kernel

    return mark


def entries_of(value: object) -> list[Entry]:
    """Returns `value` if it is an Entry, or the entry points that `target` has attached to it.

    A subclass does not inherit the entry points of its base.
    """
    if isinstance(value, Entry):
        return [value]
    return list(getattr(value, "__dict__", {}).get(_MARK, []))


def distinct(entries: Iterable[Entry]) -> list[Entry]:
    """Removes repeats. Raises BadTarget if two different entry points have the same name."""
    by_name: dict[str, Entry] = {}
    for entry in entries:
        if by_name.setdefault(entry.name, entry) is not entry:
            raise BadTarget(f"two entry points are named {entry.name}; give one a name=...")
    return list(by_name.values())
