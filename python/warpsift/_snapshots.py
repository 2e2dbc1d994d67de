"""Lets a run import its target's libraries once.

While the first worker loads the target, it forks a snapshot of itself after each large import, for as long as
a fork is safe. The last snapshot becomes the fork server. Every later worker is a fork of that server, and
loads the rest of the target from where the snapshot was taken. So imports keep their order, and a target that
starts CUDA or a thread does so in each worker. The other end is harness/supervisor/workers/fork_server.cpp.
"""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import gc
import os
import signal
import socket
import struct
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

from warpsift import _host
from warpsift._after_import import after_import
from warpsift._random_states import RandomStates

_CONTROL_VARIABLE = "WARPSIFT_FORK_SERVER"
# A request carries three descriptors: a worker's output, channel and status page. They get these numbers.
_OUTPUT, _CHANNEL, _PAGE = (1, 2), (198,), (199,)
_NUMBER = struct.Struct("i")
_STILL_RUNNING = -1
# Importing fewer modules than this takes no longer than a snapshot does.
_MANY_MODULES = 30
# An import makes many objects and almost no garbage, so the collector runs rarely during one.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_CUDA_ERROR_NOT_INITIALIZED = 3


def _fork() -> int:
    with warnings.catch_warnings():
        # Python warns of the worker library's thread, which only waits and holds no lock.
        warnings.simplefilter("ignore", DeprecationWarning)
        return os.fork()


def _has_started_cuda() -> bool:
    if _host.device() != "cuda":
        return False
    try:
        driver = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return False
    return bool(driver.cuDeviceGetCount(ctypes.byref(ctypes.c_int())) != _CUDA_ERROR_NOT_INITIALIZED)


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def _threads() -> set[str]:
    return {task.name for task in Path("/proc/self/task").iterdir()}


def _is_log(descriptor: str) -> bool:
    """Whether a file is open only for appending, and is not locked. Workers can share such a file."""
    is_locked = "lock:" in Path("/proc/self/fdinfo", descriptor).read_text()
    flags = fcntl.fcntl(int(descriptor), fcntl.F_GETFL)
    return flags & (os.O_ACCMODE | os.O_APPEND) == os.O_WRONLY | os.O_APPEND and not is_locked


def _shared_with_forks() -> set[str]:
    """The open files and the writable shared memory, through which one worker could affect another."""
    files = {link.name for link in list(Path("/proc/self/fd").iterdir()) if link.is_symlink()}
    with Path("/proc/self/maps").open(errors="replace") as maps:
        return {file for file in files if not _is_log(file)} | {line for line in maps if " rw-s " in line}


class _Snapshots:
    """The state of a first worker while it loads its target."""

    def __init__(self, control: socket.socket) -> None:
        self._control = control
        # A socket to the latest snapshot. Closing it ends the snapshot, and a byte makes it the server.
        self._latest: socket.socket | None = None
        self._modules = 0
        self._random_states = RandomStates()
        self._own_threads = _threads()
        self._own_files = _shared_with_forks()

    def has_imported_much(self) -> bool:
        return len(sys.modules) - self._modules >= _MANY_MODULES

    def is_safe(self) -> bool:
        own_files = self._own_files | ({str(self._latest.fileno())} if self._latest else set())
        if _has_started_cuda() or _has_children():
            return False
        if not _threads() <= self._own_threads:
            # Some thread pools, such as OpenBLAS's, stop before a fork and start again when they are needed.
            if (child := _fork()) == 0:
                os._exit(0)
            os.waitpid(child, 0)
        # The threads come first, since one might close a file while the files are listed.
        return _threads() <= self._own_threads and _shared_with_forks() <= own_files

    def take(self) -> bool:
        """Returns False in this process, and True in each worker that is later forked from the snapshot."""
        self._modules = len(sys.modules)
        self._random_states.save()
        ours, theirs = socket.socketpair()
        # The collector would write to every object, and so copy the pages that the workers share.
        gc.freeze()
        child = _fork()
        if self._latest:
            self._latest.close()
        if child != 0:
            theirs.close()
            self._latest = ours
            os.waitpid(child, 0)
            return False
        try:
            ours.close()
            self._become_server(theirs)
        except BaseException:
            # The supervisor starts its workers in the usual way if there is no server.
            os._exit(1)
        self._random_states.renew()
        return True

    def finish(self) -> None:
        """Makes the latest snapshot the server."""
        with self._control, contextlib.suppress(OSError):
            if self._latest:
                with self._latest:
                    self._latest.send(b"!")
                self._control.send(b"!")

    def _become_server(self, order: socket.socket) -> None:
        """Waits for the order to serve, and then serves. It returns only in a newly forked worker."""
        # The server must outlive the first worker, and its workers must not be taken for that one's children.
        os.setpgid(0, 0)
        if _fork() != 0:
            os._exit(0)
        # Signals are blocked, since the server must report its workers' exits until the supervisor ends.
        usual_mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        _install([os.open(os.devnull, os.O_RDWR) for _ in range(3)])
        with order:
            if not order.recv(1):
                os._exit(0)
        with self._control:
            descriptors = self._serve()
        os.setpgid(0, 0)
        _install(descriptors)
        signal.pthread_sigmask(signal.SIG_SETMASK, usual_mask)
        _host.attach()

    def _serve(self) -> list[int]:
        """Serves requests: 0 forks a worker and is answered with its pid, and a pid with its exit status."""
        while True:
            request, descriptors, _, _ = socket.recv_fds(self._control, _NUMBER.size, 3)
            if not request:
                os._exit(0)
            (worker,) = _NUMBER.unpack(request)
            if worker != 0:
                ended, status = os.waitpid(worker, os.WNOHANG)
                answer = status if ended else _STILL_RUNNING
            else:
                if (answer := _fork()) == 0:
                    return descriptors
                # The supervisor may kill the process group before the worker has created it, so create it
                # here too.
                with contextlib.suppress(OSError):
                    os.setpgid(answer, answer)
                for descriptor in descriptors:
                    os.close(descriptor)
            self._control.send(_NUMBER.pack(answer))


def _install(descriptors: list[int]) -> None:
    for descriptor, numbers in zip(descriptors, (_OUTPUT, _CHANNEL, _PAGE), strict=True):
        for number in numbers:
            os.dup2(descriptor, number)
        os.close(descriptor)


_snapshots: _Snapshots | None = None
_first_worker = os.getpid()


def is_fork() -> bool:
    """Whether this worker comes from a fork server."""
    return os.getpid() != _first_worker


def are_wanted() -> bool:
    """Whether the supervisor has asked this worker to leave a fork server behind."""
    return _CONTROL_VARIABLE in os.environ


@contextlib.contextmanager
def while_loading() -> Iterator[None]:
    """Surrounds the loading of the target. A forked worker starts running from a point inside it."""
    global _snapshots
    if are_wanted():
        control = socket.socket(fileno=int(os.environ.pop(_CONTROL_VARIABLE)))
        control.set_inheritable(False)
        _snapshots = _Snapshots(control)
        # The module that imports torch may go on to start CUDA, so take a snapshot right after the import.
        after_import("torch", take)
    usual_thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual_thresholds)
    if _snapshots:
        _snapshots.finish()
        _snapshots = None


def take(*, always: bool = False) -> None:
    """Takes a snapshot if that is safe, and if much has been imported since the last one."""
    global _snapshots
    _host.keep_gpu()
    if _snapshots and (always or _snapshots.has_imported_much()) and _snapshots.is_safe():
        is_new_worker = _snapshots.take()
        if is_new_worker:
            _snapshots = None
