"""Calls the worker library (include/warpsift/worker.h), which runs the cases in this process."""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from warpsift import _abi

# These two keep their defaults when a target's file is imported outside a worker.
_library: ctypes.CDLL | None = None
_device = "cpu"
_visible_gpus = os.environ.get("CUDA_VISIBLE_DEVICES")
_FOUND = ("cuda", "cpu")


def start(*, will_fork: bool) -> None:
    """Loads the worker library and chooses the device."""
    global _library, _device
    _library = ctypes.CDLL(os.environ["WARPSIFT_WORKER_LIBRARY"])
    _library.warpsift_worker_start.restype = ctypes.c_char_p
    if not will_fork or os.environ.get("WARPSIFT_DEVICE") == "cpu":
        _device = _library.warpsift_worker_start().decode()
        return
    # Looking for a GPU starts CUDA, which a later fork could not use. So a child process does the search.
    if (child := os.fork()) == 0:
        os._exit(_FOUND.index(_library.warpsift_worker_start().decode()))
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status not in range(len(_FOUND)):
        sys.exit(status if status > 0 else f"the search for a GPU was killed by signal {-status}")
    _device = _FOUND[status]
    attach()


def attach() -> None:
    """Connects this process to the supervisor's file descriptors, without starting CUDA."""
    assert _library is not None
    _library.warpsift_worker_attach(_device == "cuda")


def keep_gpu() -> None:
    """Undoes a target's own choice of GPU, which would override `--device` while CUDA has not started."""
    if _device != "cuda" or _library is None:
        return
    if _visible_gpus is None:
        os.environ.pop("CUDA_VISIBLE_DEVICES", None)
    else:
        os.environ["CUDA_VISIBLE_DEVICES"] = _visible_gpus


def assume_device(name: str) -> None:
    """Sets the device without `start`, for a process that loads a target but runs no cases."""
    global _device
    _device = name


def serve(target: _abi.Target) -> int:
    """Serves a target until the supervisor is done, and returns the exit status."""
    assert _library is not None
    return int(_library.warpsift_worker_serve(ctypes.byref(target)))


def serve_emulated(target: _abi.Target, *, graphs: bool) -> int:
    """Like `serve`, with the tensors in the emulator's memory."""
    assert _library is not None
    return int(_library.warpsift_worker_serve_emulated(ctypes.byref(target), graphs))


def serve_plugin(path: Path, about: str, references: _abi.Target) -> int:
    """Like `serve`, for a plugin. The keys of the JSON object `about` are added to its description.

    `references` runs the references of the ops that are defined in Python.
    """
    assert _library is not None
    _library.warpsift_worker_add_references(ctypes.byref(references))
    return int(_library.warpsift_worker_serve_plugin(os.fsencode(path), about.encode()))


def device() -> str:
    """Returns where this worker's kernels run: "cuda" on a GPU, and "cpu" without one."""
    return _device


def cache_folder() -> Path:
    """Where warpsift keeps what it has compiled."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "warpsift"


def note(text: str) -> None:
    """Adds a note to the report, at any time."""
    if _library is not None:
        _library.warpsift_worker_note(text.encode())


def choose(options: Sequence[str]) -> int:
    """Picks one of several ways to run a kernel. The case runs again until each has been picked."""
    if _library is None:
        return 0
    texts = (ctypes.c_char_p * len(options))(*(option.encode() for option in options))
    return int(_library.warpsift_worker_choose(texts, ctypes.c_size_t(len(options))))


def wrong_tree(file: Path) -> None:
    """Ends the run, because a file of the other side of the comparison was about to be loaded."""
    assert _library is not None
    _library.warpsift_worker_wrong_tree(bytes(file))


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """Pauses the hang timeout, for a compilation or an import. It can be nested, and used as a decorator."""
    if _library is None:
        yield
        return
    _library.warpsift_worker_pause(1)
    try:
        yield
    finally:
        _library.warpsift_worker_pause(0)
