"""FlashInfer's layers and attention on the emulator. Only its Triton kernels need no slow compilation."""

import pytest
from fixes import Edit, scratch_copy
from runs import FINDINGS, check, passed, probe, replay, side_by_side, wrong_under_every_contract

NEWEST = f"@{side_by_side('flashinfer-python-0.7.8')}"
TRITON = "flashinfer:api.triton,api.get_batch"
IN_TRITON = {
    "triton_rms_norm.rows",
    "triton_rms_norm_add_residual.rows",
    "get_batch_indices_positions.given_outputs",
}
ROPE = "apply_rope_with_cos_sin_cache_inplace"


@pytest.fixture
def python_api(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(side_by_side("nvidia-ml-py-13.620.70")), prepend=":")


@pytest.mark.usefixtures("python_api")
def test_the_triton_kernels_are_clean(tmp_path):
    report = check(tmp_path, TRITON, cases=4, flags=["--max-elements=200"])
    assert report["findings"] == []
    assert passed(report) == dict.fromkeys(IN_TRITON, 4)


@pytest.mark.usefixtures("python_api")
def test_a_bug_planted_behind_each_triton_kernel_is_caught(tmp_path):
    checkout = scratch_copy(
        tmp_path / "checkout",
        "flashinfer-python",
        "flashinfer",
        Edit("triton/kernels/norm.py", "result = w * (x * rms)", "result = x * rms"),
        Edit("triton/page.py", "offsets + seq_len - batch_end", "offsets + seq_len - batch_start"),
    )
    assert wrong_under_every_contract(probe(f"{TRITON}@{checkout}", cases=4)) == IN_TRITON


@pytest.mark.usefixtures("all_kernels")
def test_the_usual_variants_of_the_newest_release_are_clean(tmp_path):
    functions = (
        f"rmsnorm.rows,qk_rmsnorm.rows,fused_add_rmsnorm.rows,{ROPE}.any_sizes,batch_decode,batch_prefill"
    )
    report = check(tmp_path, f"flashinfer:{functions}{NEWEST}", cases=30, flags=["--max-elements=2000"])
    assert report["findings"] == []
    assert list(passed(report).values()) == [30] * 10


@pytest.mark.usefixtures("all_kernels")
@pytest.mark.parametrize(
    ("case", "entry", "fixed"),
    [
        ("rope-races-across-warps", f"{ROPE}.other_heads", True),
        ("rope-faults-on-24-of-96", f"{ROPE}.any_sizes", True),
        ("attention-loses-very-low-scores", "batch_decode.plain", True),
        ("norm-row-past-2-to-the-32-wraps", "rmsnorm.edge_cases", False),
    ],
)
def test_a_saved_defect_fails_until_the_release_that_fixes_it(case, entry, fixed, tmp_path):
    file = FINDINGS / f"flashinfer/{case}.json"
    assert replay(tmp_path, f"flashinfer:{entry}", file)["findings"]
    assert bool(replay(tmp_path, f"flashinfer:{entry}{NEWEST}", file)["findings"]) != fixed
