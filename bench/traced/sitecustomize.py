"""On a worker's PYTHONPATH, lists the lines of Python that an adapter's calls run again and again.

TRACED_ROOT names the folder of the library, and TRACED_LINES the file to add to.
"""

import os
import sys
from collections import Counter
from pathlib import Path
from types import FrameType
from typing import Any

OFTEN = 10
runs: Counter[tuple[str, int]] = Counter()


def on_line(frame: FrameType, event: str, _: Any) -> Any:
    place = frame.f_code.co_filename, frame.f_lineno
    runs[place] += event == "line"
    if event == "line" and runs[place] == OFTEN:
        with Path(os.environ["TRACED_LINES"]).open("a") as lines:
            print(*place, sep="\t", file=lines)
    return on_line


def on_call(frame: FrameType, event: str, _: Any) -> Any:
    caller = frame.f_back
    if caller is None or not frame.f_code.co_filename.startswith(os.environ["TRACED_ROOT"]):
        return None
    return on_line if caller.f_trace or "/warpsift/adapters/" in caller.f_code.co_filename else None


sys.settrace(on_call)
