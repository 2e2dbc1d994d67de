"""`warpsift import` on files that NumPy wrote. Those of torch are in tests/peers/test_import_torch.py."""

import json
import zipfile

import numpy as np
import pytest
from imported import complaint, imported, run_import

LOGITS = np.random.default_rng(0).normal(size=(2, 3, 300))
LOGITS[0, 0, :2] = [-np.inf, -0.0]


def expected(dtype):
    return np.dtype(dtype).name, 6, LOGITS.astype(np.dtype(dtype).newbyteorder("<")).tobytes()


@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f2", ">f2"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_any_byte_order_and_memory_order_gives_the_same_case(tmp_path, dtype, order):
    np.save(tmp_path / "a.npy", np.asarray(LOGITS.astype(dtype), order=order))
    assert imported(tmp_path / "a.npy") == expected(dtype)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("zip64", [False, True])
def test_an_npz_gives_the_named_array(tmp_path, monkeypatch, save, zip64):
    if zip64:
        monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 16)
    file = tmp_path / "a.npz"
    save(file, ids=np.arange(4), logits=LOGITS.astype("f4"), half=LOGITS.astype("f2"))
    assert (b"PK\x06\x06" in file.read_bytes()) == zip64
    assert imported(file) == expected("f4")
    assert imported(file, "--tensor=half") == expected("f2")
    assert 'did you mean "half"' in complaint(file, "--tensor=halt")
    assert 'ids.npy: descr: "<i8" is not' in complaint(file, "--tensor=ids")


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_float64_needs_a_dtype_and_is_rounded_as_numpy_does(tmp_path, dtype):
    np.save(tmp_path / "a.npy", LOGITS.astype(">f8"))
    assert "--dtype" in complaint(tmp_path / "a.npy")
    assert imported(tmp_path / "a.npy", f"--dtype={dtype}") == expected(dtype)


@pytest.mark.parametrize(("dtype", "one", "ulp"), [("float16", 0x3C00, 2**-10), ("bfloat16", 0x3F80, 2**-7)])
def test_float64_is_rounded_only_once(tmp_path, dtype, one, ulp):
    ties = np.array([0.5, 0.5, 0.5, 1.5, 1.5]) * ulp
    values = 1 + ties + np.array([-1, 0, 1, -1, 0]) * 2.0**-40
    np.save(tmp_path / "a.npy", np.tile(np.concatenate([values, -values]), 30))
    bits = np.frombuffer(imported(tmp_path / "a.npy", f"--dtype={dtype}")[2], "<u2")
    assert list(bits[:5] - one) == list(bits[5:10] - 0x8000 - one) == [0, 0, 1, 1, 2]


def test_every_setting_reaches_every_row(tmp_path):
    np.save(tmp_path / "a.npy", LOGITS.astype("f4"))
    case = run_import(tmp_path / "a.npy", "--set=top_k=5", "--set=top_p=0.5").stdout.strip()
    rows = json.loads((tmp_path / case).read_text())["recipe"]["rows"]
    assert [(row["top_k"], row["top_p"]) for row in rows] == [(5, 0.5)] * 6
    ran = run_import(tmp_path / "a.npy", "--set=top_p=2")
    assert (ran.returncode, "--set top_p=2" in ran.stderr) == (2, True)


def test_an_encrypted_archive_is_refused(tmp_path):
    """warpsift is linked without libarchive's ciphers, which must therefore never be reached."""
    member = zipfile.ZipInfo("logits.npy")
    member.extra = b"\x01\x99\x07\x00\x02\x00AE\x03\x00\x00"
    with zipfile.ZipFile(file := tmp_path / "a.npz", "w") as archive:
        archive.writestr(member, bytes(200))
    # In both headers, the flag for encryption and the method 99 follow the version that is needed.
    plain, encrypted = b"\x14\0\0\0\0\0", b"\x14\0\x01\0\x63\0"
    file.write_bytes(file.read_bytes().replace(plain, encrypted))
    assert "Passphrase required" in complaint(file)


def flipped(content):
    return content[:1000] + bytes([content[1000] ^ 1]) + content[1001:]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("damage", [flipped, lambda content: content[:-30]])
def test_a_damaged_archive_is_refused(tmp_path, save, damage):
    file = tmp_path / "a.npz"
    save(file, LOGITS.astype("f4"))
    file.write_bytes(damage(file.read_bytes()))
    assert "damaged" in complaint(file)


def npy(shape, data_bytes, descr="<f4"):
    header = repr({"descr": descr, "fortran_order": False, "shape": shape}).encode()
    return b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header + bytes(data_bytes)


def safetensors(data_bytes, **tensors):
    header = json.dumps(
        {name: {"dtype": "BF16", "shape": [2], "data_offsets": where} for name, where in tensors.items()}
    )
    return len(header).to_bytes(8, "little") + header.encode() + bytes(data_bytes)


BAD_FILES = {
    "not a .npy, .npz, .pt or .safetensors file": b"",
    "shape: [4] needs more than the 15 bytes": npy((4,), 15),
    "shape: [4294967296, 4294967296] needs more": npy((2**32, 2**32), 16),
    "shape: [3, 0] has no elements": npy((3, 0), 0),
    "shape: must have 1 to 64 dimensions": npy((), 4),
    'descr: "|o" is not float32': npy((1,), 16, "|O"),
    "pick one with --tensor": safetensors(8, a=[4, 8], b=[0, 4]),
    "a: data_offsets": safetensors(7, a=[4, 8]),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_refused_with_the_field_and_the_cause(tmp_path, cause):
    (tmp_path / "bad").write_bytes(BAD_FILES[cause])
    assert cause in complaint(tmp_path / "bad")


BAD_PICKLES = {
    "asks for os.mkdir": b"\x80\x02cos\nmkdir\nX\x03\0\0\0ran\x85R.",
    "asks for builtins.eval": b"\x80\x04\x8c\x08builtins\x8c\x04eval\x93.",
    "opcode 0x69": b"(ios\nmkdir\n.",
    "it is cut off": b"\x80\x02X\xff\xff\xff\xff",
    "its stack is empty": b"\x80\x02R.",
    "holds no tensor": b"\x80\x02]q\0h\0a.",
    "holds more than 4194304 items": b"\x80\x02" + b"(" * 2**22,
}


@pytest.mark.parametrize("cause", BAD_PICKLES)
def test_a_pickle_that_is_not_plain_data_is_refused_and_not_run(tmp_path, cause):
    with zipfile.ZipFile(tmp_path / "a.pt", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a/data.pkl", BAD_PICKLES[cause])
    assert cause in complaint(tmp_path / "a.pt")
    assert not (tmp_path / "ran").exists()
