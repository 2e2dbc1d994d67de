"""Every adapter declares all that its kernels support, or says why it does not."""

import json
from pathlib import Path

import pytest
from runs import command

TARGETS = {
    **{library: library for library in ("vllm", "sglang", "megatron", "transformers")},
    "flashinfer": Path(__file__).with_name("flashinfer_declarations.py"),
}


def gaps(folder, target, *flags):
    """Maps each entry point to the keys that it omits without a reason, with " holds" if they hold."""
    done = command(
        "probe", f"--target={target}", "--unexplained", "--max-elements=2000", f"--out={folder}", *flags
    )
    found = {
        entry["name"]: sorted(
            f"{key} holds" if key in entry["undeclared"] else key
            for key in {*entry["unexplained"], *entry["undeclared"]}
        )
        for entry in json.loads((folder / "probe.json").read_text())["entries"]
    }
    assert found
    assert done.returncode == any(found.values())
    return {name: keys for name, keys in found.items() if keys}


@pytest.mark.parametrize("library", TARGETS)
def test_an_adapter_declares_or_explains_everything(library, tmp_path):
    assert gaps(tmp_path, TARGETS[library]) == {}


def test_an_adapter_that_declares_less_than_holds_is_caught(tmp_path):
    narrowed = ["--contract=empty_batch=never", "--contract=top_k_ties=unspecified"]
    assert gaps(tmp_path, "transformers:top_k", *narrowed) == {
        "top_k": ["empty_batch holds", "top_k_ties holds"]
    }
