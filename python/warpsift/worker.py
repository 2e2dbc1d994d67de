"""`python -m warpsift.worker TARGET`: the process in which the warpsift command runs a Python target."""

from __future__ import annotations

import json
import os
import re
import sys
import traceback
from pathlib import Path
from typing import Any

from warpsift import _emulation, _files, _git, _host, _libraries, _search_path, _triton
from warpsift._entry import Entry
from warpsift._errors import BadTarget, Unavailable
from warpsift._instance import arrays_named
from warpsift._server import Server
from warpsift.adapters import Plugin

_BAD_USAGE, _COULD_NOT_RUN = 2, 3


def prepare_environment(emulator: bool = True) -> None:
    """Call once the device is settled, and before a target is loaded."""
    _search_path.leave_working_folder()
    # The supervisor runs a worker for each core.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    if emulator and _host.device() == "cpu":
        _emulation.start()
    _triton.prepare()


def load(target: str) -> tuple[list[Entry] | Plugin, dict[str, Any]]:
    """What to serve, and the keys of its description besides the entries."""
    served: list[Entry] | Plugin
    if match := re.fullmatch(r"(.*\.py)(?::([^/]*))?", target, re.DOTALL):
        path = Path(match[1])
        about: dict[str, Any] = {"path": str(path.resolve())}
        served = _files.load(path, match[2])
        about.update(_git.provenance(Path(about["path"])))
    else:
        served, about = _libraries.load(target)
    if not isinstance(served, Plugin):
        for entry in served:
            if not entry.unavailable:
                arrays_named(entry.arrays)
    return served, about


def main(arguments: list[str]) -> int:
    """Serves the target, and returns the exit status."""
    if len(arguments) != 1 or "WARPSIFT_WORKER_LIBRARY" not in os.environ:
        print("The warpsift command starts this module. Run: warpsift check --target TARGET", file=sys.stderr)
        return _BAD_USAGE
    _host.start()
    prepare_environment()
    try:
        with _host.compiling():
            served, about = load(arguments[0])
    except (BadTarget, Unavailable) as error:
        print(error, file=sys.stderr)
        return _BAD_USAGE if isinstance(error, BadTarget) else _COULD_NOT_RUN
    except (Exception, SystemExit):
        print(f"{traceback.format_exc()}{sys.executable} could not import {arguments[0]}", file=sys.stderr)
        return _COULD_NOT_RUN
    if isinstance(served, Plugin):
        if served.entries is not None:
            about["entries"] = [dict(entry) for entry in served.entries]
        return _host.serve_plugin(served.path, json.dumps(about))
    server = Server(served, about)
    if _host.device() == "cuda" or all(entry.arrays == "numpy" for entry in served):
        return _host.serve(server.table)
    # NumPy's work, and that of a torch without CUDA, cannot be captured.
    in_numpy = any(entry.arrays == "numpy" and entry.contract.get("capturable") for entry in served)
    return _host.serve_emulated(server.table, graphs=_emulation.serves_torch() and not in_numpy)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
