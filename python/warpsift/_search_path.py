"""Sets up the path on which a worker looks for the modules that a target imports."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from warpsift import _trees


def leave_working_folder() -> None:
    """Removes the working folder that `-m` adds, where a checkout could hide the installed release."""
    if sys.path[0] == str(Path.cwd()):
        del sys.path[0]


def complete(target_file: Path | None = None) -> None:
    """Adds the user's own folders. Paths from the command line must be resolved before this call.

    Modules beside a target's file can be imported, as for a script. They come last on the path, so that they
    never hide a library: a target for flashinfer may well be called flashinfer.py.
    """
    if target_file is not None:
        sys.path.append(str(target_file.parent))
    sys.path += dict.fromkeys([str(Path.cwd()), os.environ.get("WARPSIFT_PROJECT", str(Path.cwd()))])
    _trees.keep_apart(target_file)
