"""Every example and template passes as it stands, and fails with one mistake put in."""

import shutil
import subprocess
from pathlib import Path

import pytest
from runs import ROOT, WARPSIFT, probe, wrong_under_every_contract

from warpsift.testing import FindingsError, check

MISTAKES = {
    "templates/sampler.filter.py": ("logits < kth", "logits <= kth"),
    "templates/sampler.sample.py": ("kept / temperature", "kept * temperature"),
    "templates/sampler.select.py": (">= lengths[:, None]", "> lengths[:, None]"),
    "templates/sampler.verify.py": (".cumprod(1)", ""),
    "templates/dispatcher.permute.py": ("[: int(real_tokens)]", ""),
    "templates/dispatcher.combine.py": (">= 0, terms", "> 0, terms"),
    "templates/dispatcher.route.py": ("scores + bias", "scores - bias"),
    "templates/dispatcher.align.py": ("local >= 0", "local > 0"),
    "templates/kv.write.py": ("slots >= 0", "slots > 0"),
    "templates/kv.prefix.py": ("self.free += self.requests", "self.requests"),
    "examples/torch/top_p.py": ("mass_ahead >= top_p", "2 * mass_ahead >= top_p"),
    "examples/triton/cache_writer.py": ("token * source_stride", "token * width"),
    "templates/sampler.filter.cu": (">= kth ?", "> kth ?"),
    "templates/sampler.sample.cu": ("best = score, token = other", "best = score"),
    "templates/sampler.select.cu": ("index < other_index", "index > other_index"),
    "templates/sampler.verify.cu": ("fmaxf(p[token] - q[token], 0)", "p[token]"),
    "templates/dispatcher.permute.cu": ("pair / top_k", "pair"),
    "templates/dispatcher.combine.cu": ("positions[pair] >= 0", "positions[pair] > 0"),
    "templates/dispatcher.route.cu": ("a < b", "a > b"),
    "templates/dispatcher.align.cu": ("sorted_pairs[gap] = pairs", "sorted_pairs[gap] = 0"),
    "templates/kv.write.cu": ("if (slots[token] < 0) return;", ""),
    "templates/kv.prefix.cu": ("free_.resize(free_.size() - missing);", ""),
    "examples/cuda/gumbel.cu": ("i < vocab", "i <= vocab"),
}
PYTHON_FILES = [file for file in MISTAKES if file.endswith(".py")]
CUDA_TEMPLATES = [file for file in MISTAKES if file.startswith("templates") and file.endswith(".cu")]


def with_mistake(file, text):
    right, wrong = MISTAKES[file]
    assert text.count(right) == 1
    return text.replace(right, wrong)


def source_of(file):
    """A template comes from the command that prints it."""
    if not file.startswith("templates"):
        return (ROOT / file).read_text()
    language = "cuda" if file.endswith(".cu") else "python"
    return subprocess.check_output([WARPSIFT, "new", Path(file).stem, "--lang", language], text=True)


def one_target(folder, sources):
    """A file with the entry points of all the sources, since each worker takes seconds to import torch."""
    folder.mkdir()
    for number, source in enumerate(sources):
        (folder / f"part{number}.py").write_text(source)
    (folder / "all.py").write_text("".join(f"from part{number} import *\n" for number in range(len(sources))))
    return folder / "all.py"


def plugin_of(path):
    """Builds a CUDA source with the manual's one command."""
    flags = [
        "-shared",
        "-Xcompiler",
        "-fPIC",
        "-cudart",
        "shared",
        "--no-compress",
        "-lineinfo",
        "-arch",
        "sm_80",
    ]
    include = Path(WARPSIFT).parents[1] / "include"
    subprocess.run(["nvcc", *flags, "-I", include, path, "-o", path.with_suffix(".so")], check=True)
    return path.with_suffix(".so")


def run(target, folder):
    flags = [
        "--jobs=1",
        "--fail-fast",
        "--shrink-time=1s",
        "--max-elements=20000",
        f"--corpus={folder / 'none'}",
    ]
    (folder / "none").mkdir(exist_ok=True)
    return check(target, cases=200, out=folder / "out", flags=flags)


def test_every_op_has_both_templates():
    ops = {path.stem.replace("_", ".") for path in (ROOT / "harness/ops").glob("*.cpp")}
    assert {f"templates/{op}.{suffix}" for op in ops for suffix in ("py", "cu")} <= set(MISTAKES)


def test_the_python_targets_pass_until_a_mistake_is_put_in_each(tmp_path):
    sources = {file: source_of(file) for file in PYTHON_FILES}
    report = run(one_target(tmp_path / "right", sources.values()), tmp_path)
    assert [entry["cases"] for entry in report["entries"]] == [200] * len(sources)
    assert not any("interpreter" in note for note in report["notes"])

    wrong = one_target(tmp_path / "wrong", [with_mistake(*item) for item in sources.items()])
    assert wrong_under_every_contract(probe(wrong, cases=60)) == {
        entry["name"] for entry in report["entries"]
    }


@pytest.mark.parametrize("file", CUDA_TEMPLATES)
def test_a_cuda_template_passes_until_a_mistake_is_put_in(file, tmp_path):
    path = tmp_path / "mine.cu"
    path.write_text(source_of(file))
    assert run(plugin_of(path), tmp_path)["cases"] == 200

    path.write_text(with_mistake(file, path.read_text()))
    with pytest.raises(FindingsError):
        run(plugin_of(path), tmp_path)


def test_the_cuda_example_builds_as_its_own_project(tmp_path):
    project = shutil.copytree(ROOT / "examples/cuda", tmp_path / "project")
    build = tmp_path / "build"
    prefix = Path(WARPSIFT).parents[1]
    subprocess.run(["cmake", "-S", project, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}"], check=True)
    subprocess.run(["cmake", "--build", build], check=True)
    assert run(build / "gumbel.so", tmp_path)["cases"] == 200

    kernel = project / "gumbel.cu"
    kernel.write_text(with_mistake("examples/cuda/gumbel.cu", kernel.read_text()))
    subprocess.run(["cmake", "--build", build], check=True)
    with pytest.raises(FindingsError):
        run(build / "gumbel.so", tmp_path)
