"""Tells whether a compiled extension was built from the sources that lie beside it."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from warpsift._errors import Unavailable
from warpsift._nvcc import with_headers


def require_built(extension: Path, units: Iterable[Path], include_folder: Path) -> None:
    """Ends the run if a source changed after the build, since the verdict would be on the old kernels."""
    built = extension.stat().st_mtime
    changed = sorted(file for file in with_headers(units, [include_folder]) if file.stat().st_mtime > built)
    if changed:
        others = f" and {len(changed) - 1} more of its sources" if len(changed) > 1 else ""
        raise Unavailable(f"{extension} is older than {changed[0]}{others}. Build the extension again.")
