"""`warpsift import` on files that torch wrote."""

import collections
import os
import zipfile

import pytest
import torch
from imported import complaint, imported

LOGITS = torch.randn(4, 3, 600, generator=torch.Generator().manual_seed(0))


def expected(tensor):
    data = tensor.detach().contiguous().view(torch.uint8).numpy().tobytes()
    return str(tensor.dtype).removeprefix("torch."), tensor.numel() // tensor.shape[-1], data


@pytest.fixture
def file(tmp_path):
    return tmp_path / "step.pt"


def rewrite(file, change):
    """Replaces each member's content by `change(name, content)`, and drops it if that is None."""
    with zipfile.ZipFile(file) as archive:
        members = {name: change(name, archive.read(name)) for name in archive.namelist()}
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            if content is not None:
                archive.writestr(name, content)


def with_attribute(tensor):
    tensor.layer = 3
    return tensor


FORMS = {
    "dense": lambda x: x,
    "one row": lambda x: x[2, 1],
    "last position": lambda x: x[:, -1, :],
    "strided and offset": lambda x: x[1:, :2, 1::2],
    "transposed": lambda x: x.permute(2, 0, 1).contiguous().permute(2, 1, 0),
    "expanded": lambda x: x[0, 0].expand(5, -1),
    "parameter": torch.nn.Parameter,
    "parameter with an attribute": lambda x: with_attribute(torch.nn.Parameter(x)),
    "tensor with an attribute": lambda x: with_attribute(x.clone()),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("form", FORMS)
def test_a_saved_tensor_keeps_its_bits(file, form, dtype):
    tensor = FORMS[form](LOGITS.to(dtype))
    torch.save(tensor, file)
    assert imported(file) == expected(tensor)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_a_tensor_is_picked_from_nested_plain_data(file, protocol):
    layer = torch.nn.Linear(300, 2)
    others = [None, True, -7, 2**80, 0.5, b"bytes", {1}, torch.float16, torch.device("cpu"), LOGITS.shape]
    saved = {
        "others": others,
        "ids": torch.arange(5),
        "cache": LOGITS.to(torch.float8_e4m3fn),
        "logits": LOGITS,
        "steps": [collections.OrderedDict({7: LOGITS[1]})],
        "model": layer.state_dict(),
    }
    torch.save(saved, file, pickle_protocol=protocol)
    assert imported(file) == expected(LOGITS)
    assert imported(file, "--tensor=steps.0.7") == expected(LOGITS[1])
    assert imported(file, "--tensor=model.weight") == expected(layer.weight)
    assert 'ids: dtype: "torch.LongStorage" is not' in complaint(file, "--tensor=ids")
    assert 'cache: dtype: "torch.float8_e4m3fn" is not' in complaint(file, "--tensor=cache")
    assert "pick one with --tensor" in complaint(file, "--tensor=absent")


def test_a_tensor_that_was_saved_from_a_gpu_needs_none(file, monkeypatch):
    if not torch.cuda.is_available():
        # The name of the device is all that differs in such a file.
        monkeypatch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:0")
    torch.save(LOGITS.cuda() if torch.cuda.is_available() else LOGITS, file)
    assert b"cuda:0" in file.read_bytes()
    assert imported(file) == expected(LOGITS)


def test_a_name_outside_ascii_is_read(tmp_path):
    torch.save({"größe": LOGITS}, tmp_path / "données.pt")
    assert imported(tmp_path / "données.pt", "--tensor=größe") == expected(LOGITS)


def test_a_file_from_a_big_endian_machine_is_swapped(file):
    torch.save(LOGITS, file)
    changes = {"step/byteorder": b"big", "step/data/0": LOGITS.numpy().byteswap().tobytes()}
    rewrite(file, changes.get)
    assert torch.equal(torch.load(file), LOGITS)
    assert imported(file) == expected(LOGITS)


def test_a_dtype_rounds_as_torch_does(file):
    torch.save(LOGITS.double(), file)
    assert "--dtype" in complaint(file)
    assert imported(file, "--dtype=bfloat16") == expected(LOGITS.bfloat16())


def test_code_in_the_file_is_refused_and_not_run(file):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(file.parent / "ran"),)

    torch.save({"logits": LOGITS, "payload": Payload()}, file)
    assert "asks for posix.mkdir" in complaint(file)
    assert not (file.parent / "ran").exists()


def test_what_cannot_be_read_is_refused_with_the_cause(file):
    torch.save(torch.nn.Linear(2, 2), file)
    assert "asks for torch.nn.modules.linear.Linear" in complaint(file)
    torch.save(LOGITS, file, _use_new_zipfile_serialization=False)
    assert "before version 1.6" in complaint(file)
    torch.save(LOGITS._neg_view(), file)
    assert "resolve_neg" in complaint(file)

    torch.save(LOGITS, file)
    rewrite(file, lambda name, content: content[:-1] if name == "step/data/0" else content)
    assert "needs more than the 28799 bytes" in complaint(file)
    rewrite(file, lambda name, content: None if name == "step/data/0" else content)
    assert "step/data/0: is missing" in complaint(file)
