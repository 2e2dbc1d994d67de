"""Finds the git commit that a file comes from."""

from __future__ import annotations

import shutil
import subprocess
from pathlib import Path


def _git(folder: Path, *arguments: str) -> str | None:
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    return done.stdout.strip() if done.returncode == 0 else None


def provenance(path: Path) -> dict[str, str | bool]:
    """Returns `commit` and `dirty` of the repository that tracks a path, or {} if no repository does.

    A virtual environment inside some project is not tracked, and so does not get that project's commit.
    """
    folder = path if path.is_dir() else path.parent
    if not shutil.which("git") or not _git(folder, "--literal-pathspecs", "ls-files", "--", str(path)):
        return {}
    commit = _git(folder, "rev-parse", "HEAD")
    if commit is None:
        return {}
    return {"commit": commit, "dirty": bool(_git(folder, "status", "--porcelain", "--untracked-files=no"))}
