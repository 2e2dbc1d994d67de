"""Written as schemas in Python, two built-in ops catch the same planted faults in the same CUDA kernels."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from team import WARPSIFT

BUILD = WARPSIFT.parents[1]
HERE = Path(__file__).parent
HALVES = {"dtypes": ["float16", "bfloat16"], "limits": {"tokens": {"min": 1}}}
# The entry point and the contract of each op's kernel.
KERNELS = {
    "combine": (
        "dispatcher.combine",
        {
            "layouts": ["row_stride", "offset", "far"],
            "contiguous": ["real_tokens"],
            "working_dtype": "float32",
        },
    ),
    "scatter": ("kv.write", {**HALVES, "index_dtypes": ["int64"], "layouts": ["hnd", "row_stride", "far"]}),
    "append": ("kv.write", {**HALVES, "layouts": ["row_stride", "offset"]}),
    "concat": ("kv.write", {**HALVES, "index_dtypes": ["int64"], "layouts": []}),
}
FAULTS = {
    "combine-offset-wrap": "combine",
    "head-major-block-size": "scatter",
    "short-slot-list": "scatter",
    "slot-offset-wrap": "scatter",
    "dense-cache-stride": "append",
    "stored-padding": "append",
    "index-width": "append",
    "mla-straddle": "concat",
}


def twin_of(op):
    return "lib/warpsift/builtin.so" if op == "combine" else f"kernels/faults/control_kv_{op}.so"


@pytest.fixture(scope="session")
def renamed(tmp_path_factory):
    plugin = tmp_path_factory.mktemp("renamed") / "renamed.so"
    flags = ["-std=c++17", "-shared", "-fPIC", f"-I{BUILD}/include", "-ldl"]
    subprocess.run(["c++", HERE / "renamed.cpp", "-o", plugin, *flags], check=True)
    return plugin


@pytest.mark.parametrize("fault", FAULTS)
def test_a_schema_catches_the_fault_and_passes_its_twin(team, renamed, monkeypatch, fault):
    for file in (renamed, HERE / "as_schemas.py"):
        shutil.copy(file, team.folder)
    name, contract = KERNELS[FAULTS[fault]]
    entry = {"name": name, "op": f"as.{FAULTS[fault]}", "contract": contract}
    monkeypatch.setenv("DESCRIPTION", json.dumps({"entries": [entry]}))

    def check(plugin, *flags):
        monkeypatch.setenv("KERNEL", str(BUILD / plugin))
        return team.run("check", "--target=as_schemas.py", "--fail-fast", "--shrink-time=2s", *flags)

    faulty = check(f"lib/warpsift/faults/{fault}.so", "--cases=3000")
    assert (faulty.exit_code, len(faulty.findings) > 0) == (1, True), faulty.output
    twin = check(twin_of(FAULTS[fault]), "--cases=400")
    assert twin.exit_code == 0, twin.output
