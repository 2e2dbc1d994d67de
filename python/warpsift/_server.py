"""Python entry points behind the target ABI."""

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
from warpsift._errors import Declined, Unavailable, is_out_of_memory
from warpsift._host import compiling
from warpsift._instance import Instance


class Server:
    """Owns `table`, the warpsift_target that the worker library calls."""

    def __init__(self, entries: Sequence[Entry], about: Mapping[str, Any]) -> None:
        self._entries = {entry.name: entry for entry in entries}
        description = {**about, "entries": [entry.description() for entry in entries]}
        self._description = ctypes.create_string_buffer(json.dumps(description).encode())
        self._instances: dict[int, Instance] = {}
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
                instance = Instance(self._entries[name.decode()])
        except BaseException as error:
            _say(_explained(error, message_size), message, message_size)
            return None
        handle = next(self._handles)
        self._instances[handle] = instance
        return handle

    def _call(self, handle: int, pointer: ctypes._Pointer[_abi.Call]) -> int:
        call = pointer.contents
        try:
            self._instances[handle].call(call)
        except BaseException as error:
            _say(_explained(error, call.message_size), call.message, call.message_size)
            return _status(error)
        return _abi.OK

    def _destroy(self, handle: int) -> None:
        del self._instances[handle]


def _status(error: BaseException) -> int:
    if isinstance(error, Declined):
        return _abi.DECLINED
    if isinstance(error, Unavailable | ImportError) or is_out_of_memory(error):
        return _abi.UNAVAILABLE
    return _abi.ERROR


def _explained(error: BaseException, room: int) -> str:
    """As many of the target's innermost frames as fit, then the error."""
    if isinstance(error, Declined | Unavailable):
        return str(error)
    headline = "".join(traceback.format_exception_only(error)).strip()[: room // 4]
    if "\n" in headline:
        # The last line becomes the finding's summary.
        headline += "\n" + " ".join(headline.split())[:200]
    here = Path(__file__).parent
    stack = [
        frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename).parent != here
    ]
    frames = traceback.format_list(stack)
    while frames:
        text = f"Traceback (most recent call last):\n{''.join(frames)}{headline}"
        if len(text.encode(errors="replace")) < room:
            return text
        del frames[0]
    return headline


def _say(text: str, message: int, message_size: int) -> None:
    # Decoding again drops a character that the cut has split.
    fitting = text.encode(errors="replace")[: message_size - 1].decode(errors="ignore").encode() + b"\0"
    ctypes.memmove(message, fitting, len(fitting))
