"""Each way to install warpsift does the main job from elsewhere, with its checkout gone."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

ROOT = Path(__file__).resolve().parents[2]
TOOLS = Path(sys.executable).parent
FAULTS = ["greedy-tie", "pivot-fallback", "ep1-padding", "inherited-block-rewrite"]
WAYS = ["cmake-install", "archive", "wheel", "git-url"]


def run(*words, cwd, expect=0, **environment):
    done = subprocess.run(
        list(map(str, words)),
        cwd=cwd,
        env={**os.environ, **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == expect, done.stdout[-6000:]
    return done.stdout


def copy_of_checkout(folder):
    """A repository of the working tree, with its uncommitted changes."""
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, folder / name)
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "Copy", cwd=folder)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A folder with an installation for each of WAYS."""
    home, scratch = tmp_path_factory.mktemp("installed"), tmp_path_factory.mktemp("scratch")
    checkout = scratch / "checkout"
    copy_of_checkout(checkout)

    def build(*words):
        # With relative paths and one compiler, ccache has these builds' objects from the project's own.
        cached = {"TMPDIR": str(scratch), "CCACHE_BASEDIR": str(scratch), "CC": "cc", "CXX": "c++"}
        run(*words, cwd=checkout, PATH=f"{TOOLS}:{os.environ['PATH']}", **cached)

    build("cmake", "--preset", "package")
    build("cmake", "--build", "build-package", "--parallel", os.cpu_count(), "--target", "product")
    build("cmake", "--install", "build-package", "--prefix", home / "cmake-install")
    build("tools/package", home / "dist")
    (home / "archive").mkdir()
    build("tar", "xf", *home.glob("dist/warpsift-*.tar.gz"), "--strip-components=1", "-C", home / "archive")

    for way in ("wheel", "git-url"):
        build(sys.executable, "-m", "venv", home / way)
    build(home / "wheel/bin/pip", "install", *home.glob("dist/warpsift-*.whl"))
    build(home / "git-url/bin/pip", "install", f"git+{checkout.as_uri()}")
    shutil.rmtree(scratch)
    return home


@pytest.mark.parametrize("way", WAYS)
def test_it_clears_the_bundled_kernels_and_catches_the_headline_faults(installed, way, tmp_path):
    warpsift = installed / way / "bin/warpsift"
    assert re.fullmatch(r"warpsift \d+\.\d+\.\d+\n", run(warpsift, "--version", cwd=tmp_path))
    run(warpsift, "check", "--cases", 20, cwd=tmp_path)
    for fault in FAULTS:
        run(warpsift, "check", "--target", f"fault:{fault}", "--cases", 0, cwd=tmp_path, expect=1)
        run(warpsift, "fuzz", "--target", f"fault:{fault}", "--fail-fast", "--seed=1", cwd=tmp_path, expect=1)
    (finding, *_) = json.loads((tmp_path / "warpsift-out/report.json").read_text())["findings"]
    run("sh", "-c", finding["replay"], cwd=tmp_path, expect=1)


@pytest.mark.parametrize("way", WAYS)
def test_it_brings_the_libraries_that_a_bare_node_lacks(installed, way):
    prefix = installed / way
    assert (prefix / "lib/warpsift/cuda/libcudart.so.13").is_file()
    for binary in ("bin/warpsift", "lib/warpsift/warpsift-worker", "lib/warpsift/emulator/libcudart.so.13"):
        (fmt,) = re.findall(r"libfmt\S* => (\S+)", run("ldd", binary, cwd=prefix))
        assert Path(fmt).resolve().is_relative_to(prefix.resolve())


@pytest.mark.parametrize("way", WAYS)
def test_it_has_machine_code_for_each_generation_of_gpu(installed, way):
    """ptxas records its own flags in the machine code that it writes."""
    folder = installed / way / "lib/warpsift"
    for binary in (folder / "builtin.so", folder / "libwarpsift_worker.so", *folder.glob("faults/*.so")):
        assert set(re.findall(rb"-arch sm_(\d+)", binary.read_bytes())) == {b"80", b"90", b"100"}, binary


@pytest.mark.parametrize("way", WAYS)
def test_it_carries_each_licence_that_its_notice_names(installed, way):
    folder = installed / way / "share/warpsift"
    named = re.findall(r"licenses/\S+", (folder / "NOTICE").read_text())
    assert sorted(folder / name for name in named) == sorted(folder.glob("licenses/*"))
    assert "licenses/CUDA-runtime.txt" in named


def test_the_wheel_is_a_manylinux_wheel(installed, tmp_path):
    (wheel,) = installed.glob("dist/*.whl")
    verdict = " ".join(run(TOOLS / "auditwheel", "show", wheel, cwd=tmp_path).split())
    (tag,) = re.findall(r'consistent with the following platform tag: "(\w+)"', verdict)
    assert tag.startswith("manylinux_") and tag in wheel.name
    assert any(name.endswith(".dist-info/licenses/licenses/fmt.txt") for name in ZipFile(wheel).namelist())


@pytest.mark.parametrize("own", ["dlpack/dlpack.h", "ATen/dlpack.h", None])
def test_a_build_gets_its_own_dlpack_header_or_else_the_installed_one(installed, own, tmp_path):
    include = installed / "archive/include"
    source = "#include <warpsift/target.h>\nDLTensor tensor;\n"
    if own:
        header = tmp_path / own
        header.parent.mkdir()
        newer = "#define DLPACK_DLPACK_H_\ntypedef int NewType;"
        header.write_text(
            (include / "warpsift-dlpack/dlpack.h").read_text().replace(newer.split("\n")[0], newer)
        )
        source += f"#include <{own}>\nNewType value;\n"
    (tmp_path / "mine.c").write_text(source)
    # The system's headers, but for its DLPack.
    (tmp_path / "system").mkdir()
    for path in Path("/usr/include").iterdir():
        if path.name != "dlpack":
            (tmp_path / "system" / path.name).symlink_to(path)
    compiler = run("cc", "-print-file-name=include", cwd=tmp_path).strip()
    folders = [include, tmp_path, compiler, "system", "system/x86_64-linux-gnu"]
    run("cc", "-fsyntax-only", "-nostdinc", *(f"-I{folder}" for folder in folders), "mine.c", cwd=tmp_path)


@pytest.mark.parametrize("way", ["wheel", "git-url"])
def test_pip_gives_the_python_package_too(installed, way, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import warpsift\n"
        "@warpsift.target('sampler.filter', arrays='numpy')\n"
        "def mask(logits, top_k):\n"
        "    return logits\n"
    )
    script = "import mine, warpsift.testing; warpsift.testing.check(mine.mask, cases=20)"
    output = run(installed / way / "bin/python", "-c", script, cwd=tmp_path, expect=1)
    assert "FindingsError" in output


def test_an_outside_project_builds_a_plugin(installed, tmp_path):
    warpsift = installed / "archive/bin/warpsift"
    (tmp_path / "mine.cu").write_text(run(warpsift, "new", "sampler.filter", "--lang=cuda", cwd=tmp_path))
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\n"
        "project(mine LANGUAGES CXX CUDA)\n"
        "find_package(warpsift REQUIRED)\n"
        "warpsift_add_plugin(mine mine.cu)\n"
    )
    run("cmake", "-B", "build", "-D", f"CMAKE_PREFIX_PATH={installed / 'archive'}", cwd=tmp_path)
    run("cmake", "--build", "build", cwd=tmp_path)
    run(warpsift, "check", "--target", "build/mine.so", "--cases", 50, cwd=tmp_path)
