"""The files that warpsift exchanges with other programs: its report, and tensors that NumPy saved."""

import json
import os
import subprocess
import sys
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from team import up_to

SCHEMA = json.loads((Path(__file__).parents[2] / "reports/schemas/report.schema.json").read_text())


def warpsift(folder, *words):
    return subprocess.run([os.environ["WARPSIFT"], *words], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("command", [["check"], ["fuzz", "--seed", str(2**64 - 1)]])
def test_the_report_has_only_the_fields_of_its_schema(tmp_path, command):
    assert warpsift(tmp_path, *command, "--target", "fault:ep1-padding", "--fail-fast").returncode == 1
    report = json.loads((tmp_path / "warpsift-out/report.json").read_text())
    jsonschema.validate(report, SCHEMA)
    assert set(report) <= set(SCHEMA["properties"])
    assert set(report["findings"][0]) <= set(SCHEMA["$defs"]["finding"]["properties"])
    assert set(report["entries"][0]) <= set(SCHEMA["$defs"]["entry"]["properties"])


RECORDER = """
import numpy as np
import warpsift

@warpsift.target("sampler.filter", arrays="numpy", dtypes=["float32", "float16"])
def record(logits):
    np.save("seen.npy", logits)
    return logits
"""


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("order", ["C", "F"])
def test_imported_logits_reach_the_target_bit_for_bit(tmp_path, dtype, order):
    logits = np.random.default_rng(0).normal(size=(3, 1000)).astype(dtype)
    logits[0, :2] = [-np.inf, -0.0]
    np.save(tmp_path / "step 7.npy", np.asarray(logits, order=order))
    (tmp_path / "recorder.py").write_text(RECORDER)

    case = warpsift(tmp_path, "import", "step 7.npy").stdout.strip()
    replayed = warpsift(tmp_path, "replay", case, "--target", "recorder.py", "--python", sys.executable)
    assert replayed.returncode == 0, replayed
    assert np.load(tmp_path / "seen.npy").tobytes() == logits.tobytes()


def test_an_imported_tie_is_replayed_shrunk_and_varied_by_the_fuzzer(tmp_path):
    logits = np.random.default_rng(0).normal(size=(8, 2000)).astype(np.float32)
    logits[:, [17, 1200, 1500, 1900]] = 9
    bfloat16 = (logits.view(np.uint32) >> 16).astype("<u2").tobytes()
    header = json.dumps({"logits": {"dtype": "BF16", "shape": [8, 2000], "data_offsets": [0, len(bfloat16)]}})
    (tmp_path / "dump.safetensors").write_bytes(
        len(header).to_bytes(8, "little") + header.encode() + bfloat16
    )

    words = ["import", "dump.safetensors", "--op", "sampler.sample", "--set", "top_k=1", "--corpus", "corpus"]
    case = warpsift(tmp_path, *words).stdout.strip()
    assert warpsift(tmp_path, "replay", case).returncode == 0
    assert warpsift(tmp_path, "shrink", case, "--target", "fault:greedy-tie").returncode == 1
    (shrunk,) = (tmp_path / "warpsift-out/shrink/cases").iterdir()
    assert json.loads(shrunk.read_text())["recipe"]["vocab"] == 2

    words = ["fuzz", "--op", "sampler.sample", "--corpus", "corpus", "--seed", "1", *up_to(1500)]
    assert warpsift(tmp_path, *words).returncode == 0
    seeds = [json.loads(file.read_text()) for file in (tmp_path / "corpus/seeds/builtin").rglob("*.json")]
    assert any(seed["recipe"]["vocab"] == 2000 for seed in seeds)
