"""Adapts Triton to a worker, if and when a target imports it."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import Any

from warpsift._after_import import after_import
from warpsift._emulation import interpreter
from warpsift._host import compiling, device, note


def _wrap(module: str, name: str, wrapper: Callable[[Any], Any]) -> None:
    if function := getattr(sys.modules.get(module), name, None):
        setattr(sys.modules[module], name, wrapper(function))


def _adapt() -> None:
    if os.environ.get("TRITON_INTERPRET") == "1":
        note("Triton kernels ran in Triton's interpreter: races and GPU tile sizes went untested.")
        interpreter.prepare()
    elif device() == "cpu":
        from warpsift._emulation import autotuning, triton_driver

        triton_driver.activate()
        autotuning.try_every_configuration()
        for module in ("triton", "triton.compiler"):
            _wrap(module, "compile", triton_driver.for_the_emulator)
    # These compile a kernel, and its launcher with the C compiler.
    for module in ("triton", "triton.compiler"):
        _wrap(module, "compile", compiling())
    _wrap("triton.runtime.build", "_build", compiling())
    # Triton hashes its own installation before its first kernel. Forked workers then share the result.
    if key := getattr(sys.modules.get("triton.runtime.cache"), "triton_key", None):
        key()


def prepare() -> None:
    """Exempts Triton's compilations from the hang timeout, and without a GPU emulates its kernels."""
    after_import("triton", _adapt)
