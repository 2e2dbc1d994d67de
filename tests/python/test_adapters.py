"""The adapter machinery, on a toy library and its adapter."""

import os
import subprocess
import sys

import pytest

import warpsift
from warpsift import _libraries, adapters
from warpsift.adapters._imports import NEEDS_GPU
from warpsift.adapters.vllm.extension import require_current

ADAPTER = """
import warpsift
from warpsift.adapters import Library

LIBRARY = Library(package="toy", distribution="toy-python", tested=["1.0"], cache_variables=["TOY_CACHE"])

def attach(library):
    import toy
    for name in ("top_k", "top_k_mask.scalar", "top_k_mask.per_row", "top_k_masked"):
        yield warpsift.Entry("sampler.filter", toy.mask, name=name)
"""


def write_toy(folder, version):
    (folder / "toy").mkdir(parents=True)
    (folder / "toy/__init__.py").write_text(
        f"__version__ = '{version}'\ndef mask(logits): return '{version}'\n"
    )
    return folder


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    return subprocess.check_output(["git", "-C", folder, *identity, *arguments], text=True).strip()


@pytest.fixture(autouse=True)
def toy_adapter(tmp_path, monkeypatch):
    (tmp_path / "adapters").mkdir()
    (tmp_path / "adapters/toy.py").write_text(ADAPTER)
    monkeypatch.setattr(adapters, "__path__", [*adapters.__path__, str(tmp_path / "adapters")])
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(os, "environ", dict(os.environ))
    yield
    sys.modules.pop("toy", None)
    sys.modules.pop("warpsift.adapters.toy", None)


@pytest.fixture
def installed(tmp_path):
    site = write_toy(tmp_path / "site", "1.0")
    sys.path.append(str(site))
    return site


def test_the_installed_release_is_described(installed):
    entries, about = _libraries.load("toy")
    assert len(entries) == 4
    path = str(installed / "toy")
    assert about == {"name": "toy", "version": "1.0", "path": path, "notes": [], "withheld": []}
    assert "TOY_CACHE" not in os.environ


def test_an_unknown_version_is_tried_with_a_note(tmp_path):
    sys.path.append(str(write_toy(tmp_path / "site", "7.0")))
    entries, about = _libraries.load("toy")
    assert entries
    assert "tested on toy-python 1.0, and this is 7.0" in about["notes"][0]


def test_a_missing_library_says_what_to_install():
    with pytest.raises(warpsift.Unavailable, match="pip install toy-python"):
        _libraries.load("toy")


@pytest.mark.parametrize(
    ("entry", "names"),
    [
        ("top_k", ["top_k"]),
        ("top_k_mask", ["top_k_mask.scalar", "top_k_mask.per_row"]),
        ("top_k_m", ["top_k_mask.scalar", "top_k_mask.per_row", "top_k_masked"]),
        ("top_k_masked,top_k", ["top_k", "top_k_masked"]),
    ],
)
def test_an_entry_selects_by_name_then_by_prefix(installed, entry, names):
    assert [entry.name for entry in _libraries.load(f"toy:{entry}")[0]] == names


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("toy:softmax", "there are top_k, "),
        ("toy:top_k,", "expected LIBRARY"),
        ("toys", "neither a .py file nor"),
        ("toy@", "expected LIBRARY"),
    ],
)
def test_a_bad_name_is_explained(installed, target, message):
    with pytest.raises(warpsift.BadTarget, match=message):
        _libraries.load(target)


def test_a_checkout_wins_over_the_release_and_has_its_own_caches(installed, tmp_path):
    caches = set()
    for version in ("2.0", "3.0"):
        sys.modules.pop("toy", None)
        checkout = write_toy(tmp_path / f"pr@{version}", version)
        entries, about = _libraries.load(f"toy:top_k@{checkout}")
        assert (entries[0].kernel(None), about["path"]) == (version, str(checkout / "toy"))
        caches |= {os.environ["TOY_CACHE"], os.environ["TRITON_CACHE_DIR"]}
    assert len(caches) == 4


def test_a_checkout_gives_its_commit_and_whether_it_is_dirty(tmp_path):
    checkout = write_toy(tmp_path / "checkout", "2.0")
    git(checkout, "init", "-q")
    git(checkout, "add", ".")
    git(checkout, "commit", "-qm", "Start")
    about = _libraries.load(f"toy@{checkout}")[1]
    assert (about["commit"], about["dirty"]) == (git(checkout, "rev-parse", "HEAD"), False)
    (checkout / "toy/__init__.py").write_text("def mask(logits): ...")
    assert _libraries.load(f"toy@{checkout}")[1]["dirty"]


def test_a_release_inside_a_project_does_not_take_its_commit(installed, tmp_path):
    git(tmp_path, "init", "-q")
    git(tmp_path, "commit", "-qm", "Start", "--allow-empty")
    assert "commit" not in _libraries.load("toy")[1]


def test_code_loaded_from_elsewhere_cannot_run(installed, tmp_path):
    __import__("toy")
    with pytest.raises(warpsift.Unavailable, match=f"toy was loaded from {installed}"):
        _libraries.load(f"toy@{write_toy(tmp_path / 'checkout', '2.0')}")


def test_a_folder_without_the_package_does_not_fall_back_on_the_release(installed, tmp_path):
    with pytest.raises(warpsift.Unavailable, match="is not a checkout of toy-python"):
        _libraries.load(f"toy@{tmp_path}")


@pytest.mark.parametrize(
    ("entry", "names", "noted"),
    [
        ("", ["top_k", "top_k_mask.scalar", "top_k_masked"], True),
        (":top_k_mask", ["top_k_mask.scalar"], True),
        (":top_k_mask.per", ["top_k_mask.per_row"], False),
        (":top_k,top_k_mask.per_row", ["top_k", "top_k_mask.per_row"], False),
    ],
)
def test_a_run_on_the_cpu_notes_gpu_entries_unless_it_asked_for_them(
    installed, tmp_path, entry, names, noted
):
    gpu_only = f"name=name, unavailable={NEEDS_GPU!r} if 'per_row' in name else None"
    (tmp_path / "adapters/toy.py").write_text(ADAPTER.replace("name=name", gpu_only))
    entries, about = _libraries.load(f"toy{entry}")
    assert [entry.name for entry in entries] == names
    assert about["notes"] == noted * ["Not tested: top_k_mask.per_row. Each needs a GPU."]


@pytest.mark.parametrize(
    ("edited", "stale"),
    [
        ("cache.cu", {"_C"}),
        ("cutlass/moe/gemm.cu", {"_C"}),
        ("moe/route.cu", {"_moe_C"}),
        ("moe/torch_bindings.cpp", {"_moe_C"}),
        ("moe/sort.cuh", {"_moe_C"}),
        ("core/common.h", {"_C", "_moe_C"}),
        ("cpu/torch_bindings.cpp", set()),
        ("unused.h", set()),
    ],
)
def test_a_vllm_extension_is_stale_after_an_edit_of_its_own_sources(tmp_path, edited, stale):
    files = {
        "csrc/cache.cu": '#include <cuda.h>\n#include "core/common.h"\n#include "generated.h"',
        "csrc/moe/route.cu": '#include "sort.cuh"',
        "csrc/moe/sort.cuh": '  # include "core/common.h"\n#include "sort.cuh"',
        "csrc/core/common.h": "",
        "vllm/_C_stable_libtorch.abi3.so": "",
        "vllm/_moe_C_stable_libtorch.abi3.so": "",
    }
    for name, text in {f"csrc/{edited}": "", **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
        os.utime(tmp_path / name, (1000, 1000))
    os.utime(tmp_path / "csrc" / edited, (1001, 1001))

    for extension in {"_C", "_moe_C"} - stale:
        require_current(tmp_path / "vllm", f"{extension}_stable_libtorch")
    for extension in stale:
        with pytest.raises(
            warpsift.Unavailable, match=rf"/{extension}_stable.* is older than .*/{edited}\. "
        ):
            require_current(tmp_path / "vllm", f"{extension}_stable_libtorch")
