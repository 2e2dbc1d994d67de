"""Tells whether a compiled extension was built from the sources that lie beside it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from warpsift._errors import Unavailable

_INCLUDE = re.compile(rb'^\s*#\s*include\s*"([^"\n]+)"', re.MULTILINE)


def _with_headers(units: Iterable[Path], include_folder: Path) -> set[Path]:
    """The units, and every file that they include in quotes, directly or not."""
    found = {unit.resolve() for unit in units}
    unread = list(found)
    while unread:
        file = unread.pop()
        for name in _INCLUDE.findall(file.read_bytes()):
            places = (folder / name.decode(errors="replace") for folder in (file.parent, include_folder))
            header = next((place.resolve() for place in places if place.is_file()), None)
            if header is not None and header not in found:
                found.add(header)
                unread.append(header)
    return found


def require_built(extension: Path, units: Iterable[Path], include_folder: Path) -> None:
    """Ends the run if a source changed after the build, since the verdict would be on the old kernels."""
    built = extension.stat().st_mtime
    changed = sorted(file for file in _with_headers(units, include_folder) if file.stat().st_mtime > built)
    if changed:
        others = f" and {len(changed) - 1} more of its sources" if len(changed) > 1 else ""
        raise Unavailable(f"{extension} is older than {changed[0]}{others}. Build the extension again.")
