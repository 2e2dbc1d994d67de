"""The tutorial and the guide of docs/reference/defining.md work as the page says."""

import json
import re

from runs import ROOT, check, command, passed

PAGE = (ROOT / "docs/reference/defining.md").read_text()
TUTORIAL = ROOT / "examples/defining/softmax.py"
GUIDE = ROOT / "examples/defining/guide.py"
SMALL = ["--max-elements=2000"]

RMS_NORM = """\
import warpsift as ws

tokens = ws.Size("tokens")                             # also min, max, multiple_of; padded for CUDA graphs
hidden = ws.Size("hidden", typical=[4096, 7168])

@ws.op("my.rms_norm", x=ws.Floats(tokens, hidden), weight=ws.Floats(hidden), eps=ws.Number(1e-8, 1e-3),
       returns=ws.Floats(tokens, hidden))
def rms_norm(x, weight, eps):                          # the reference: plain torch, on float64 CPU tensors
    return x * (x.square().mean(-1, keepdim=True) + eps).rsqrt() * weight

@ws.target(rms_norm, dtypes=["bfloat16", "float32"])   # ws.Entry takes an op too
def mine(x, weight, eps):
    return my_kernel(x, weight, eps)
"""
MY_KERNEL = """
import torch

def my_kernel(x, weight, eps):
    return torch.nn.functional.rms_norm(x.float(), weight.shape, weight.float(), eps).to(x.dtype)
"""


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


def test_the_code_on_the_page_is_that_of_the_examples():
    tutorial, guide = blocks("python")[:3], blocks("python")[3:]
    assert TUTORIAL.read_text().endswith('"""\n\n' + "\n\n".join(tutorial))
    assert guide
    assert [block for block in guide if block not in GUIDE.read_text()] == []
    (schema,) = blocks("cpp")
    assert schema in (ROOT / "templates/op.cu").read_text()


def test_the_tutorial_finds_the_minimal_case_that_the_page_shows(tmp_path):
    # `check` would cut shrinking short, which has to wait for Triton's compilations here.
    flags = [
        "--cases=50",
        "--jobs=1",
        "--shrink-time=120s",
        f"--corpus={tmp_path}",
        f"--out={tmp_path / 'out'}",
    ]
    assert command("check", f"--target={TUTORIAL}", *flags).returncode == 1
    (finding,) = json.loads((tmp_path / "out/report.json").read_text())["findings"]
    (output,) = blocks("console")
    assert f"FINDING {finding['id']} " in output
    assert finding["summary"] in output
    (recipe,) = blocks("json")
    case = json.loads((tmp_path / "out" / finding["case"]).read_text())
    assert case["recipe"] == json.loads(f"{{{recipe}}}")["recipe"]


def test_the_tutorial_passes_with_its_fix(tmp_path):
    (diff,) = blocks("diff")
    wrong, right = (line[1:] for line in diff.splitlines())
    assert TUTORIAL.read_text().count(wrong) == 1
    fixed = tmp_path / "softmax.py"
    fixed.write_text(TUTORIAL.read_text().replace(wrong, right))
    assert passed(check(tmp_path, fixed, cases=50)) == {"mine": 50}


def test_the_targets_of_the_guide_pass(tmp_path):
    assert list(passed(check(tmp_path, GUIDE, cases=60, flags=SMALL)).values()) == [60] * 4


def test_an_op_of_a_dozen_lines_judges_a_torch_kernel(tmp_path):
    target = tmp_path / "rms_norm.py"
    target.write_text(RMS_NORM + MY_KERNEL)
    assert passed(check(tmp_path, target, cases=60, flags=SMALL)) == {"mine": 60}
