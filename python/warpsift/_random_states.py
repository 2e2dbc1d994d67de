"""Gives a forked worker the global random generators that a new process would have."""

from __future__ import annotations

import random
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from warpsift._after_import import after_import

# For each module, a function that reads its generator's state, and one that seeds it from the system.
_GENERATORS: dict[str, tuple[Callable[[Any], object], Callable[[Any], object]]] = {
    "numpy.random": (lambda module: repr(module.get_state()), lambda module: module.seed()),
    "torch": (lambda module: module.initial_seed(), lambda module: module.default_generator.seed()),
}


class RandomStates:
    """A generator that the target has seeded keeps its state. Any other differs from worker to worker."""

    def __init__(self) -> None:
        self._at_import: dict[str, object] = {}
        self._python_at_start = self._python = random.getstate()
        for name in _GENERATORS:
            after_import(name, partial(self._note, name))

    def _note(self, name: str) -> None:
        self._at_import[name] = _GENERATORS[name][0](sys.modules[name])

    def save(self) -> None:
        """Call it before a fork, because Python reseeds its own generator in the child."""
        self._python = random.getstate()

    def renew(self) -> None:
        """Call it in the new worker."""
        if self._python != self._python_at_start:
            random.setstate(self._python)
        for name, at_import in self._at_import.items():
            state_of, seed = _GENERATORS[name]
            if state_of(sys.modules[name]) == at_import:
                seed(sys.modules[name])
