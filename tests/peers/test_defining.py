"""The ops that docs/reference/defining.md shows are those of the examples, and correct kernels pass them."""

from runs import ROOT, check, passed
from tutorial import blocks_of

PAGE = blocks_of((ROOT / "docs/reference/defining.md").read_text())
OPS = ROOT / "examples/defining/ops.py"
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


def test_the_code_on_the_page_is_that_of_the_examples():
    for language, example in (("python", OPS), ("cpp", ROOT / "templates/op.cu")):
        shown = [block.text for block in PAGE if block.language == language]
        assert shown
        assert [text for text in shown if text not in example.read_text()] == []


def test_the_targets_of_the_examples_pass(tmp_path):
    assert list(passed(check(tmp_path, OPS, cases=60, flags=SMALL)).values()) == [60] * 4


def test_an_op_of_a_dozen_lines_judges_a_torch_kernel(tmp_path):
    target = tmp_path / "rms_norm.py"
    target.write_text(RMS_NORM + MY_KERNEL)
    assert passed(check(tmp_path, target, cases=60, flags=SMALL)) == {"mine": 60}
