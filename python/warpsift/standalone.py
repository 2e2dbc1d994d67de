"""`python -m warpsift.standalone TARGET ENTRY FILE`: tells `warpsift repro` how to call an entry point.

FILE gets the JSON of a PythonEntry (reports/repro/repro.hpp). A user's file is loaded by the repro, since the
fix will go there. An adapter's code is copied into it, so that it calls nothing but the library.
"""

from __future__ import annotations

import inspect
import json
import os
import sys
from pathlib import Path
from typing import Any

from warpsift import _extension, _host, worker
from warpsift._emulation import interpreter
from warpsift._entry import Entry
from warpsift._errors import BadTarget, Unavailable
from warpsift._excerpt import STAND_INS, Excerpt
from warpsift._parameters import Parameters
from warpsift.adapters import Plugin

_EMULATED = "emulated"
_SKIP = 'pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="these kernels need a GPU")'
_FIXTURE = '''\
TARGET = Path(os.environ.get("REPRO_TARGET", {path!r}))


@pytest.fixture(scope="module")
def entry():
    """Loads TARGET, with a stand-in for the package that gives it its decorator."""
    entries = {{}}

    def Entry(op, kernel, name=None, workspace_bytes=None, **contract):
        noted = types.SimpleNamespace(kernel=kernel, workspace_bytes=workspace_bytes)
        entries[name or kernel.__name__] = noted

    def target(op, **keywords):
        return lambda kernel: Entry(op, kernel, **keywords) or kernel

    # The sizes and the domains of an op that the file defines are mocks.
    stand_in = unittest.mock.MagicMock(Entry=Entry, target=target, BadTarget=ValueError)
    stand_in.op = lambda *name, **schema: lambda reference: reference
    vars(stand_in).update({stand_ins})
    spec = importlib.util.spec_from_file_location("repro_target", TARGET)
    module = importlib.util.module_from_spec(spec)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", [*sys.path, str(TARGET.parent), str(Path.cwd())])
        for name, value in (("warpsift", stand_in), ("warpsift.testing", stand_in), (spec.name, module)):
            patch.setitem(sys.modules, name, value)
        spec.loader.exec_module(module)
        yield entries[{name!r}]'''


def _set_up_cpu(excerpt: Excerpt, library: str | None) -> None:
    """A repro has no emulator, so without a GPU it interprets Triton kernels."""

    def on_cpu(*lines: str) -> None:
        excerpt.statements.append("\n    ".join(['if DEVICE == "cpu":', *lines]))

    excerpt.imports.add("import os")
    on_cpu('os.environ["CUDA_VISIBLE_DEVICES"] = ""')
    if "triton" in sys.modules:
        on_cpu(
            'os.environ["TRITON_INTERPRET"] = "1"', f"{excerpt.expression(interpreter.correct_interpreter)}()"
        )
    if module := sys.modules.get(f"warpsift.adapters.{library}.without_gpu"):
        on_cpu(f"{excerpt.expression(module.prepare)}()")


def _describe(entry: Entry, about: dict[str, Any], needs_gpu: bool) -> dict[str, Any]:
    excerpt = Excerpt()
    library = about.get("name")
    if needs_gpu:
        excerpt.statements.append(_SKIP)
    elif _host.device() == "cpu":
        _set_up_cpu(excerpt, library)
    if library is not None:
        access = {name: excerpt.expression(getattr(entry, name)) for name in ("kernel", "workspace_bytes")}
    else:
        offered = [name for name in STAND_INS if name != "extension" or _extension.was_used()]
        for name in offered:
            excerpt.stand_in(name)
        excerpt.imports.update(
            f"import {name}" for name in ("importlib.util", "os", "sys", "types", "unittest.mock")
        )
        stand_ins = ", ".join(f"{name}={name}" for name in offered)
        excerpt.statements.append(_FIXTURE.format(path=about["path"], name=entry.name, stand_ins=stand_ins))
        access = {"fixture": "entry", "kernel": "entry.kernel", "workspace_bytes": "entry.workspace_bytes"}

    verbs = dict(entry.verbs)
    if entry.workspace_bytes is not None:
        verbs["workspace"] = Parameters(entry.workspace_bytes)
    return {
        **access,
        "needs_gpu": needs_gpu,
        "imports": sorted(excerpt.imports),
        "source": "".join(f"\n\n{statement}\n" for statement in excerpt.statements),
        "is_class": inspect.isclass(entry.kernel),
        "arrays": entry.arrays,
        "returns": entry.returns,
        "verbs": {verb: {"names": p.names, "takes_rest": p.takes_rest} for verb, p in verbs.items()},
    }


def _description(target: str, name: str, needs_gpu: bool) -> dict[str, Any]:
    served, about = worker.load(target)
    if isinstance(served, Plugin):
        return {"plugin": str(served.path)}
    entry = next((entry for entry in served if entry.name == name and not entry.unavailable), None)
    if entry is None:
        raise Unavailable(f"{target} has no entry point {name} that can run here")
    return _describe(entry, about, needs_gpu)


def main(target: str, name: str, file: str, mode: str = "") -> int:
    """Returns the exit status. An entry point that loads only with the emulator gets a repro for a GPU."""
    _host.assume_device(os.environ["WARPSIFT_DEVICE"])
    environment = dict(os.environ)
    if interpreted := _host.device() == "cpu" and mode != _EMULATED:
        os.environ["TRITON_INTERPRET"] = "1"
    worker.prepare_environment(emulator=not interpreted)
    try:
        description = _description(target, name, needs_gpu=mode == _EMULATED)
    except (BadTarget, Unavailable) as error:
        if interpreted:
            # The emulator must be loaded before torch, which takes a new process.
            os.execve(sys.executable, [*sys.orig_argv, _EMULATED], environment)
        print(error, file=sys.stderr)
        return 3
    Path(file).write_text(json.dumps(description))
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
