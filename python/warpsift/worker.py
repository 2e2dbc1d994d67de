"""`python -m warpsift.worker TARGET`: the process in which the warpsift command runs a Python target."""

from __future__ import annotations

import json
import os
import re
import sys
import traceback
from pathlib import Path
from typing import Any

import warpsift
from warpsift import _emulation, _files, _git, _host, _libraries, _search_path, _snapshots, _triton
from warpsift._entry import Entry
from warpsift._errors import BadTarget, Unavailable
from warpsift._instance import arrays_named
from warpsift._ops.domains import Domain
from warpsift._ops.sizes import Expression
from warpsift._server import Server, schemas
from warpsift.adapters import Plugin

_BAD_USAGE, _COULD_NOT_RUN = 2, 3


def prepare_environment(emulator: bool = True) -> None:
    """Sets up the process. Call it after the device is chosen, and before a target is loaded."""
    _search_path.leave_working_folder()
    # The supervisor runs a worker for each core.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    if emulator and _host.device() == "cpu":
        _emulation.start()
    _triton.prepare()


def load(target: str) -> tuple[list[Entry] | Plugin, dict[str, Any]]:
    """Loads a target. Returns its entry points or its plugin, and the other keys of its description."""
    served: list[Entry] | Plugin
    if match := re.fullmatch(r"(.*\.py)(?::([^/]*))?", target, re.DOTALL):
        path = Path(match[1])
        about: dict[str, Any] = {"path": str(path.resolve())}
        served = _files.load(path, match[2])
        about.update(_git.provenance(Path(about["path"])))
    else:
        served, about = _libraries.load(target)
        _snapshots.take(always=True)
    _host.keep_gpu()
    if not isinstance(served, Plugin):
        for entry in served:
            if not entry.unavailable:
                arrays_named(entry.arrays)
    return served, about


def _place_of(error: BaseException) -> str:
    """Returns "file:line: " of the user's code for an error from a size. Other errors name their place."""
    frames = traceback.extract_tb(error.__traceback__)
    if Path(frames[-1].filename).name != "sizes.py":
        return ""
    user = next(frame for frame in reversed(frames) if Path(frame.filename).parent.name != "_ops")
    return f"{user.filename}:{user.lineno}: "


def _misuses_a_domain(error: BaseException) -> bool:
    """Whether the error is a wrong call of a size, a domain or `op`, or a name that warpsift lacks."""
    if isinstance(error, AttributeError):
        return error.obj is warpsift or isinstance(error.obj, Expression | Domain)
    names = [
        name for name in warpsift.__all__ if getattr(warpsift, name).__module__.startswith("warpsift._ops")
    ]
    pattern = rf"^({'|'.join(names)}|Domain)(\.__init__)?\(\)|'(Size|Expression)'|^warpsift\._ops"
    return isinstance(error, TypeError) and re.search(pattern, str(error)) is not None


def main(arguments: list[str]) -> int:
    """Serves the target, and returns the exit status."""
    if len(arguments) != 1 or "WARPSIFT_WORKER_LIBRARY" not in os.environ:
        print("The warpsift command starts this module. Run: warpsift check --target TARGET", file=sys.stderr)
        return _BAD_USAGE
    _host.start(will_fork=_snapshots.are_wanted())
    prepare_environment()
    try:
        with _host.compiling(), _snapshots.while_loading():
            served, about = load(arguments[0])
    except (BadTarget, Unavailable) as error:
        print(f"{_place_of(error)}{error}", file=sys.stderr)
        return _BAD_USAGE if isinstance(error, BadTarget) else _COULD_NOT_RUN
    except (Exception, SystemExit) as error:
        if _misuses_a_domain(error):
            print(f"{traceback.format_exc()}{arguments[0]} has a mistake in a schema", file=sys.stderr)
            return _BAD_USAGE
        print(f"{traceback.format_exc()}{sys.executable} could not import {arguments[0]}", file=sys.stderr)
        return _COULD_NOT_RUN
    if isinstance(served, Plugin):
        if served.entries is not None:
            about["entries"] = [dict(entry) for entry in served.entries]
        references = Server([], {})
        return _host.serve_plugin(served.path, json.dumps({**about, "ops": schemas()}), references.table)
    server = Server(served, about)
    if _host.device() == "cuda" or all(entry.arrays == "numpy" for entry in served):
        return _host.serve(server.table)
    # Work in NumPy, or in a torch without CUDA, cannot be captured in a graph.
    in_numpy = any(entry.arrays == "numpy" and entry.contract.get("capturable") for entry in served)
    return _host.serve_emulated(server.table, graphs=_emulation.serves_torch() and not in_numpy)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
