"""Reads the signature of a user's function."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from warpsift._errors import BadTarget


class Parameters:
    """The arguments that a function takes by name. A parameter whose default is not None keeps it."""

    def __init__(self, function: Callable[..., Any], *, skip_self: bool = False) -> None:
        self.names: list[str] = []
        self.optional: list[str] = []
        self.takes_rest = False
        self.every_name = list(inspect.signature(function).parameters)
        for parameter in list(inspect.signature(function).parameters.values())[int(skip_self) :]:
            if parameter.kind is parameter.VAR_KEYWORD:
                self.takes_rest = True
            elif parameter.kind in (parameter.VAR_POSITIONAL, parameter.POSITIONAL_ONLY):
                raise BadTarget(f"{function!r}: arguments are passed by name, and {parameter} cannot be")
            elif parameter.default is parameter.empty or parameter.default is None:
                self.names.append(parameter.name)
                if parameter.default is None:
                    self.optional.append(parameter.name)
