"""A plugin that nvcc 12 built, on the emulator and on a GPU. CUDA_HOME must name that toolkit."""

import json
import os
import subprocess
from pathlib import Path

import pytest

WARPSIFT = Path(os.environ.get("WARPSIFT", Path(__file__).resolve().parents[2] / "build/bin/warpsift"))
NEEDS_GPU = pytest.mark.skipif(not Path("/dev/nvidiactl").exists(), reason="this machine has no GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=NEEDS_GPU)]


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    file = tmp_path_factory.mktemp("plugin") / "plugin.so"
    flags = ["-std=c++17", "-shared", "-Xcompiler=-fPIC", "-cudart=shared", "--no-compress", "-arch=sm_80"]
    nvcc, source = Path(os.environ["CUDA_HOME"], "bin/nvcc"), Path(__file__).with_name("plugin.cu")
    subprocess.run([nvcc, *flags, f"-I{WARPSIFT.parents[1]}/include", source, "-o", file], check=True)
    assert b"libcudart.so.12" in file.read_bytes()
    return file


def check(plugin, device, folder, mistake=""):
    flags = [f"--target={plugin}", f"--device={device}", f"--out={folder}", f"--corpus={folder}"]
    done = subprocess.run(
        [WARPSIFT, "check", *flags, "--cases=30", "--jobs=1", "--shrink-time=1s"],
        env={**os.environ, "MISTAKE": mistake},
        check=False,
    )
    return done.returncode, json.loads((folder / "report.json").read_text())


@pytest.mark.parametrize("device", DEVICES)
def test_a_correct_plugin_passes(plugin, device, tmp_path):
    status, report = check(plugin, device, tmp_path)
    assert (status, report["device"], report["entries"][0]["cases"]) == (0, device, 30)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("mistake", "failed_check"), [("negate", "oracle"), ("launch", "error")])
def test_a_mistake_is_found(plugin, device, mistake, failed_check, tmp_path):
    """Only a harness that shares the plugin's runtime sees the error of its launch."""
    status, report = check(plugin, device, tmp_path, mistake)
    assert (status, {finding["check"] for finding in report["findings"]}) == (1, {failed_check})
