"""Runs `warpsift check` as an ordinary test.

def test_mask():
    warpsift.testing.check(mask, cases=200)
"""

from __future__ import annotations

import inspect
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from warpsift._entry import entries_of
from warpsift._errors import BadTarget, Unavailable

__all__ = ["FindingsError", "check"]


class FindingsError(AssertionError):
    """A check had findings. The message is the command's output, and `report` its report.json."""

    def __init__(self, output: str, report: dict[str, Any]) -> None:
        super().__init__(output)
        self.report = report


def check(
    target: Callable[..., Any] | str | os.PathLike[str],
    *,
    op: str | None = None,
    cases: int | None = None,
    seed: int | None = None,
    device: str | None = None,
    contract: Mapping[str, str] | None = None,
    out: str | os.PathLike[str] | None = None,
    flags: Sequence[str] = (),
) -> dict[str, Any]:
    """Checks a target in worker processes of this Python, and returns the report if it is clean.

    `target` is a decorated function or class at the top level of a file, or anything that `--target` takes.
    The keywords are the command's flags, and `flags` adds any others. Without `out`, the report and the
    minimised cases go to a temporary folder that is kept only if there are findings.

    Raises:
        FindingsError: There were findings.
        BadTarget: The target or a flag is wrong.
        Unavailable: The check could not run. That is not a pass, so the test is not skipped.
    """
    __tracebackhide__ = True
    command = [_executable(), "check", f"--target={_name_of(target)}", f"--python={sys.executable}", *flags]
    chosen = {"op": op, "cases": cases, "seed": seed, "device": device}
    command += [f"--{flag}={value}" for flag, value in chosen.items() if value is not None]
    command += [f"--contract={key}={value}" for key, value in (contract or {}).items()]
    folder = Path(out if out is not None else tempfile.mkdtemp(prefix="warpsift-"))
    # The workers must find the modules that this process found, those that pytest put on its path too.
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    done = subprocess.run(
        [*command, f"--out={folder}"],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
    report: dict[str, Any] = (
        json.loads((folder / "report.json").read_text()) if done.returncode in (0, 1) else {}
    )
    if done.returncode == 1:
        raise FindingsError(done.stdout, report)
    if out is None:
        shutil.rmtree(folder)
    if done.returncode != 0:
        raise (BadTarget if done.returncode == 2 else Unavailable)(done.stdout)
    return report


def _name_of(target: Callable[..., Any] | str | os.PathLike[str]) -> str:
    if isinstance(target, str | os.PathLike):
        return os.fspath(target)
    if not entries_of(target):
        raise BadTarget(f"{target!r} is not decorated with @warpsift.target(...)")
    if target.__qualname__ != target.__name__:
        raise BadTarget(
            f"a worker imports {target.__qualname__} by name, so it must be at the top level of its file"
        )
    return f"{inspect.getfile(inspect.unwrap(target))}:{target.__name__}"


def _executable() -> str:
    """Returns $WARPSIFT, or the command that this package was installed with, or the one on the PATH."""
    beside = os.path.normpath(Path(__file__).parent / "../../../../bin")
    installed = os.pathsep.join([beside, sysconfig.get_path("scripts")])
    found = os.environ.get("WARPSIFT") or shutil.which("warpsift", path=installed) or shutil.which("warpsift")
    if found is None:
        raise Unavailable("the warpsift command is not on the PATH. Put it there, or set WARPSIFT to it.")
    return found
