"""A target that describes both of FlashInfer's routes, and can run neither.

The adapter itself offers the Python API only on a GPU, and the headers only after minutes of compilation.
"""

import importlib.util
from pathlib import Path
from unittest import mock

import warpsift
from warpsift.adapters import Installation
from warpsift.adapters.flashinfer import headers
from warpsift.adapters.flashinfer.contracts import specs

WHY = "it is only described"


def described():
    package = Path(importlib.util.find_spec("flashinfer").origin).parent
    library = Installation(path=package, version=None, checkout=None, cache=Path(), entry=None)
    for spec in specs():
        yield warpsift.Entry(
            spec.op,
            lambda **arguments: None,
            name=spec.name,
            unavailable=WHY,
            left_out=spec.left_out,
            **spec.contract,
        )
    with mock.patch.object(headers, "Builder"):
        for each in headers.plugin(library).entries:
            yield warpsift.Entry(
                each["op"],
                type("WithoutVerbs", (), {}),
                name=each["name"],
                workspace_bytes=None if each["contract"]["workspace"] == "none" else lambda: 0,
                unavailable=WHY,
                left_out=each["left_out"],
                **each["contract"],
            )


globals().update({entry.name: entry for entry in described()})
