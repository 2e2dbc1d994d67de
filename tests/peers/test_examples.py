"""Every example and template passes as it stands, and fails with one mistake put in."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from runs import ROOT, WARPSIFT, command, failing_entries, probe, wrong_under_every_contract

from warpsift.testing import FindingsError, check

MISTAKES = {
    "templates/op.py": ("wide.square().mean", "wide.square().sum"),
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
    "templates/sampler.process.py": ("frequency[request_ids, None] * counts", "frequency[request_ids, None]"),
    "templates/sampler.logprobs.py": ("every >= chosen", "every > chosen"),
    "templates/kv.slots.py": (" + positions % block_size", ""),
    "templates/kv.copy.py": ("= cache[source_blocks]", "= cache[destination_blocks]"),
    "templates/kv.attend.py": (", keys) * scale", ", keys)"),
    "templates/layer.quantize.py": (".abs().amax(-1)", ".amax(-1)"),
    "templates/layer.rms_norm.py": ("residual.add_(x)", "residual.add(x)"),
    "templates/layer.rope.py": ("x * cos - y * sin", "x * cos + y * sin"),
    "examples/torch/top_p.py": ("mass_ahead >= top_p", "2 * mass_ahead >= top_p"),
    "examples/triton/cache_writer.py": ("token * source_stride", "token * width"),
    "examples/fused_writer/kernel.py": ("x * cos - y * sin", "x * cos + y * sin"),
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
    "templates/sampler.process.cu": ("count = seen[i] / 2", "count = seen[i]"),
    "templates/sampler.logprobs.cu": ("logit > chosen", "logit >= chosen"),
    "templates/kv.slots.cu": ("length + draft", "length + draft + 1"),
    "templates/kv.copy.cu": ("starts(middle + 1) <= token", "starts(middle + 1) < token"),
    "templates/kv.attend.cu": ("mixed[i] / total", "mixed[i]"),
    "templates/layer.quantize.cu": ("fabsf(source(token, i))", "source(token, i)"),
    "templates/layer.rms_norm.cu": ("weights[i] + weight_offset", "weights[i]"),
    "templates/layer.rope.cu": ("y * cosine + x * sine", "y * cosine - x * sine"),
    "templates/op.cu": ("i < hidden; i += 32) squares", "i < hidden - 1; i += 32) squares"),
    "examples/cuda/gumbel.cu": ("i < vocab", "i <= vocab"),
}
PYTHON_FILES = [file for file in MISTAKES if file.endswith(".py")]
SCHEMA_OPS = [".".join(path.parts[-3:-1]) for path in sorted(ROOT.glob("reference/*/*/schema.cpp"))]
SCHEMA_TEMPLATES = [f"templates/{op}.cu" for op in ["op", *SCHEMA_OPS]]
CUDA_TEMPLATES = [
    file
    for file in MISTAKES
    if file.startswith("templates") and file.endswith(".cu") and file not in SCHEMA_TEMPLATES
]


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
    shutil.copy(ROOT / "examples/fused_writer/definition.py", folder)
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


def one_plugin(path, sources):
    """A plugin with the entry points of all the sources, since nvcc takes seconds to read the headers."""
    includes = {line for source in sources for line in source.splitlines() if line.startswith("#include")}
    bodies = [
        source.replace("WARPSIFT_PLUGIN(", "const warpsift::plugin::Entry entry(") for source in sources
    ]
    parts = [f"namespace part{number} {{\n{body};\n}}" for number, body in enumerate(bodies)]
    entries = ", ".join(f"part{number}::entry" for number in range(len(sources)))
    path.write_text("\n".join([*sorted(includes), *parts, f"WARPSIFT_PLUGIN({entries})"]))
    return plugin_of(path)


def run(target, folder, cases=200):
    flags = [
        "--jobs=1",
        "--fail-fast",
        "--shrink-time=1s",
        "--max-elements=20000",
        f"--corpus={folder / 'none'}",
    ]
    (folder / "none").mkdir(exist_ok=True)
    return check(target, cases=cases, out=folder / "out", flags=flags)


def test_every_op_has_both_templates():
    written_out = [".".join(path.parts[-3:-1]) for path in ROOT.glob("harness/ops/*/*/op.cpp")]
    assert written_out
    ops = ["op", *written_out, *SCHEMA_OPS]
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


def test_the_cuda_templates_of_schemas_pass_until_a_mistake_is_put_in_each(tmp_path):
    sources = {file: source_of(file) for file in SCHEMA_TEMPLATES}
    report = run(one_plugin(tmp_path / "right.cu", sources.values()), tmp_path, cases=60)
    assert [entry["cases"] for entry in report["entries"]] == [60] * len(sources)

    wrong = one_plugin(tmp_path / "wrong.cu", [with_mistake(*item) for item in sources.items()])
    flags = [f"--target={wrong}", "--cases=60", "--jobs=1", "--max-elements=2000", "--shrink-time=100ms"]
    command("check", *flags, f"--corpus={tmp_path / 'none'}", f"--out={tmp_path / 'wrong'}")
    found = json.loads((tmp_path / "wrong/report.json").read_text())
    assert failing_entries(found) == {entry["name"] for entry in report["entries"]}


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
