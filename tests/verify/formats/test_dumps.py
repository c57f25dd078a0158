import os
import pickle
import random
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from strideproof.models.ir.case import Case
from strideproof.models.ir.casefile import read_case
from strideproof.models.ir.dtypes import DTYPES
from strideproof.models.ir.tensor import Tensor
from strideproof.verify.minimize import parts
from strideproof.verify.targets.function import CaseDocument
from support.cli import cli
from support.damage import damaged_files
from support.extras import need

X = np.arange(12, dtype=np.float32).reshape(3, 4)
INDEX = np.array([[3, 0], [1, 1], [2, -1]])
CALL = ("--op", "gather_elements", "--set", "axis=1")


def npz(folder, **arrays):
    np.savez(folder / "d.npz", **arrays)
    return folder / "d.npz"


def npy(folder, **arrays):
    (folder / "d").mkdir()
    for name, array in arrays.items():
        np.save(folder / "d" / name, array)
    return folder / "d"


def safe(folder, **arrays):
    safetensors.numpy.save_file(arrays, folder / "d.safetensors")
    return folder / "d.safetensors"


def pt(folder, **arrays):
    torch = need("torch")
    torch.save({name: torch.from_numpy(one) for name, one in arrays.items()}, folder / "d.pt")
    return folder / "d.pt"


def imported(tmp_path, dump, *flags):
    ran = cli("import", dump, "--out", tmp_path / "out", "--json", *flags)
    assert ran.status == 0, ran.err
    return read_case(*ran.json["imported"])


def refusal(tmp_path, dump, *flags):
    ran = cli("import", dump, "--out", tmp_path / "out", *flags)
    assert (ran.status, ran.err.count("\n")) == (2, 1), ran.err
    return ran.err


@pytest.mark.parametrize("save", [npz, npy, safe, pt])
def test_a_dump_is_one_case(tmp_path, save):
    case = imported(tmp_path, save(tmp_path, index=INDEX, x=X, y=X), *CALL)
    assert case.nodes[0].attrs == {"axis": 1}
    np.testing.assert_array_equal(case.inputs["x"].view(), X)
    np.testing.assert_array_equal(case.inputs["index"].view(), INDEX)


def test_other_names_orders_and_saved_attributes(tmp_path):
    dump = npz(tmp_path, w=np.asfortranarray(X), ids=INDEX.astype(">i4"), dim=1)
    assert "add --set x=NAME" in refusal(tmp_path, dump, *CALL)
    case = imported(tmp_path, dump, "--op", "gather", "--set", "x=w", "--set", "index=ids")
    assert (case.inputs["x"].strides, case.nodes[0].attrs["axis"]) == ((1, 3), 1)
    np.testing.assert_array_equal(case.inputs["index"].view(), INDEX)
    np.savez(dump, X, INDEX[:, 1], INDEX[:, 0])
    assert list(imported(tmp_path, dump, "--op", "index").inputs) == ["x", "index0", "index1"]


def test_raw_bytes_need_their_types(tmp_path):
    halves = X.astype(DTYPES["bfloat16"])
    dump = npy(tmp_path, x=halves)
    INDEX.tofile(dump / "index.bin")
    assert "--tensor x=bfloat16" in refusal(tmp_path, dump, *CALL)
    flags = (*CALL, "--tensor", "x=bf16", "--tensor")
    assert "has 48 bytes" in refusal(tmp_path, dump, *flags, "index=int32:3x2")
    case = imported(tmp_path, dump, *flags, "index=int64:3x2")
    assert case.inputs["x"].view().tobytes() == halves.tobytes()
    np.testing.assert_array_equal(case.inputs["index"].view(), INDEX)


def test_an_exported_folder_comes_back(tmp_path):
    source = Path(__file__).parents[3] / "corpus" / "faults" / "simd_no_repack.json"
    assert cli("export", source, "--to", "bin", "--out", tmp_path / "bin").status == 0
    case, back = read_case(source), imported(tmp_path, tmp_path / "bin")
    assert back.nodes == case.nodes
    for name, tensor in case.inputs.items():
        assert back.inputs[name].strides == tensor.strides
        np.testing.assert_array_equal(back.inputs[name].view(), tensor.view())


def test_a_pytorch_file_keeps_its_views(tmp_path):
    torch = need("torch")
    x = torch.nn.Parameter(torch.arange(20.0).bfloat16()).view(4, 5)[1:, ::2]
    saved = {"x": x, "index": [torch.tensor([1, 0])], "axes": (1,), "note": "step 7"}
    torch.save(saved, tmp_path / "d.pt")
    case = imported(tmp_path, tmp_path / "d.pt", "--op", "index")
    x = case.inputs["x"]
    assert (x.dtype, x.strides, x.offset, case.nodes[0].attrs["axes"]) == (
        "bfloat16",
        (5, 2),
        5,
        (1,),
    )


def test_an_index_out_of_range_is_said(tmp_path):
    ran = cli("import", npz(tmp_path, x=X, index=INDEX + 1), "--out", tmp_path / "out", *CALL)
    assert "index 4 is outside [-4, 4)" in ran.err
    assert read_case(*(tmp_path / "out").iterdir()).expect_index_error


class Marker:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


@pytest.mark.parametrize("form", ["npz", "npy", "pt", "pickle"])
def test_pickled_code_is_refused_and_not_run(tmp_path, form):
    code = Marker(tmp_path / "ran")
    if form in ("npz", "npy"):
        dump = {"npz": npz, "npy": npy}[form](tmp_path, x=np.array([code]), index=INDEX)
    elif (torch := need("torch")) and form == "pt":
        torch.save({"x": code}, dump := tmp_path / "d.pt")
    else:
        (dump := tmp_path / "d.pt").write_bytes(pickle.dumps(code))
    assert "could run code" in refusal(tmp_path, dump, *CALL)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("save", [npz, npy, safe, pt])
def test_a_damaged_dump_gives_a_case_or_one_line(tmp_path, save):
    dump = save(tmp_path, x=X, index=INDEX)
    file = dump / "x.npy" if dump.is_dir() else dump
    raw = file.read_bytes()
    for kept in (0, 3, len(raw) // 2, len(raw) - 9):
        file.write_bytes(raw[:kept])
        assert "damaged" in refusal(tmp_path, dump, *CALL)
    for damaged in damaged_files(raw, random.Random(0), 25):
        file.write_bytes(damaged)
        ran = cli("import", dump, "--out", tmp_path / "out", *CALL)
        assert ran.status == 0 or (ran.status, ran.err.count("\n")) == (2, 1)


@pytest.mark.slow
def test_a_large_dump_stays_binary_until_it_is_minimized(tmp_path):
    x = np.random.default_rng(0).random((3000, 40), np.float32)
    imported(tmp_path, npz(tmp_path, x=x, index=np.array([5, -7, 2999])), "--op", "take")
    (path,), (beside,) = (list((tmp_path / "out").glob(end)) for end in ("*.json", "*.bin"))
    assert path.stat().st_size < 1000 and beside.read_bytes() == x.tobytes()
    (tmp_path / "k.py").write_text("def f(x, index, axis): return x.take(index.clip(0), axis)")
    target = ("--target", tmp_path / "k.py:f", "--op", "take")
    assert cli("minimize", path, "--out", tmp_path / "small" / "s.json", *target).status == 0
    assert read_case(*(tmp_path / "small").iterdir()).elements < 8
    flags = ("--cases", 20, "--seed", 1, "--out", tmp_path / "campaign")
    assert cli("fuzz", "--from", tmp_path / "out", *flags, *target).status == 1


def test_a_dump_too_large_to_start_with_is_tried_in_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(parts, "_ROOM_BYTES", 0)
    monkeypatch.setattr(parts, "MOST_LISTED_ELEMS", 0)
    monkeypatch.setattr(parts.parts, "__defaults__", (500,))
    x = np.ones((1000, 4), np.float32)
    x[901, 2] = np.nan
    imported(tmp_path, npz(tmp_path, x=x, index=np.array([5, 901])), "--op", "take")
    (path,) = (tmp_path / "out").iterdir()
    (tmp_path / "k.py").write_text(
        "import numpy as np\n"
        "def loses_nan(x, index, axis): return np.nan_to_num(x.take(index, axis))\n"
        "def wraps(x, index, axis): return x.take(index % 512, axis)\n"
    )
    for name, said in (("loses_nan", True), ("wraps", False)):
        ran = cli(
            "minimize",
            path,
            "--target",
            tmp_path / f"k.py:{name}",
            "--op",
            "take",
            "--time",
            "0.3s",
        )
        assert (ran.status, "a failing part" in ran.err) == (0, said)


def test_a_function_of_a_whole_case_gets_long_data_as_an_array():
    x = Tensor.dense(np.ones(1 << 19, np.float32))
    entry = CaseDocument(Case.single("abs", {"x": x}, {}))["inputs"]["x"]
    assert entry.keys() == {"dtype", "shape", "data"} and entry["data"] is x.storage()
