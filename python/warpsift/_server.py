"""Exposes Python entry points through the target ABI."""

from __future__ import annotations

import ctypes
import itertools
import json
import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from warpsift import _abi
from warpsift._entry import Entry
from warpsift._errors import BadTarget, Declined, Unavailable
from warpsift._host import compiling
from warpsift._instance import Instance
from warpsift._machine_faults import causes_of, machine_fault_in
from warpsift._ops.definition import DEFINED
from warpsift._ops.reference import Reference

_REFERENCE = "reference:"


def schemas() -> dict[str, Any]:
    """Returns the schemas of the ops defined in Python, for the key "ops" of a description."""
    return {name: op.schema for name, op in DEFINED.items()}


class Server:
    """Owns `table`, the warpsift_target that the worker library calls."""

    def __init__(self, entries: Sequence[Entry], about: Mapping[str, Any]) -> None:
        self._entries = {entry.name: entry for entry in entries}
        description = {**about, "ops": schemas(), "entries": [entry.description() for entry in entries]}
        self._description = ctypes.create_string_buffer(json.dumps(description).encode())
        self._instances: dict[int, Instance | Reference] = {}
        self._handles = itertools.count(1)
        self.table = _abi.Target(
            _abi.Describe(lambda: ctypes.addressof(self._description)),
            _abi.Create(self._create),
            _abi.Invoke(self._call),
            _abi.Destroy(self._destroy),
        )

    # No exception may leave a callback: ctypes would print it and return an arbitrary value.
    def _create(self, name: bytes, message: int, message_size: int) -> int | None:
        try:
            with compiling():
                op = DEFINED.get(name.decode().removeprefix(_REFERENCE)) if b":" in name else None
                instance = Reference(op) if op else Instance(self._entries[name.decode()])
        except BaseException as error:
            _write_message(_explained(error, message_size), message, message_size)
            return None
        handle = next(self._handles)
        self._instances[handle] = instance
        return handle

    def _call(self, handle: int, pointer: ctypes._Pointer[_abi.Call]) -> int:
        call = pointer.contents
        instance = self._instances[handle]
        try:
            remark = instance.call(call)
        except BaseException as error:
            status, text = _outcome(error, call.message_size)
            if isinstance(instance, Reference) and isinstance(error, BadTarget):
                text = f"{instance.place}: {error}"
            _write_message(text, call.message, call.message_size)
            return status
        if remark:
            _write_message(remark, call.message, call.message_size)
        return _abi.OK

    def _destroy(self, handle: int) -> None:
        del self._instances[handle]


def _outcome(error: BaseException, room: int) -> tuple[int, str]:
    """Returns the status and message of a call that raised. The worker finds CUDA errors in the text."""
    if isinstance(error, Declined | Unavailable):
        return (_abi.DECLINED if isinstance(error, Declined) else _abi.UNAVAILABLE), str(error)
    if fault := machine_fault_in(error):
        return _abi.UNAVAILABLE, f"{fault}: {_explained(error, room - len(fault) - 2)}"
    return _abi.ERROR, _explained(error, room)


def _explained(error: BaseException, room: int) -> str:
    """Formats an error in at most `room` bytes, with as many of the target's innermost frames as fit."""
    if isinstance(error, Declined | Unavailable):
        return str(error)
    headline = "".join(traceback.format_exception_only(error)).strip()[: room // 4]
    if "\n" in headline:
        # The last line becomes the finding's summary.
        headline += "\n" + " ".join(headline.split())[:200]
    for cause in causes_of(error)[1:4]:
        summary = " ".join("".join(traceback.format_exception_only(cause)).split())
        headline = f"Caused by {summary[:300]}\n{headline}"
    here = Path(__file__).parent
    own = (here, here / "_emulation", here / "_ops")
    stack = [
        frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename).parent not in own
    ]
    frames = traceback.format_list(stack)
    while frames:
        text = f"Traceback (most recent call last):\n{''.join(frames)}{headline}"
        if len(text.encode(errors="replace")) < room:
            return text
        del frames[0]
    return headline


def _write_message(text: str, message: int, message_size: int) -> None:
    # Decoding again drops a character that the cut has split.
    fitting = text.encode(errors="replace")[: message_size - 1].decode(errors="ignore").encode() + b"\0"
    ctypes.memmove(message, fitting, len(fitting))
