import copy
import json
import pickle
import random

import numpy as np
import pytest

from strideproof.models.ir import limits
from strideproof.models.ir.case import Case
from strideproof.models.ir.casefile import dumps, from_document, loads, read_case, write_case
from strideproof.models.ir.dtypes import DTYPES, round_to
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.tensor import Tensor
from strideproof.verify.compare import identical
from support.cases import single
from support.cli import cli
from support.damage import damaged_documents, damaged_files

GOOD = {
    "format": 1,
    "title": "Σ over a gathered tail",
    "symbols": {"m": 2},
    "inputs": {
        "x": {"dtype": "float32", "shape": ["m", 3], "data": [1, 2, 3, 4, 5, 6]},
        "idx": {
            "dtype": "int64",
            "shape": [2, 2],
            "strides": [0, 2],
            "offset": 1,
            "data": [9, 2, 9, 0],
        },
        "w": {"dtype": "float32", "shape": [2], "fill": {"seed": 1, "low": 1, "high": 1}},
    },
    "nodes": [
        {"op": "gather_elements", "args": ["x", "idx"], "axis": 1, "out": "g"},
        {"op": "mul", "args": ["g", "w"], "out": "h"},
        {"op": "reduce_sum", "args": ["h"], "axes": [1], "out": "y"},
    ],
    "outputs": ["y"],
    "expect": {"y": {"shape": [2], "data": [4, 10]}},
    "machine": {"preset": "950", "cores": 3},
}
GONE = object()


def changed(path, value):
    document = place = copy.deepcopy(GOOD)
    *outer, last = [int(key) if key.isdigit() else key for key in path.split(".")]
    for key in outer:
        place = place[key]
    if value is GONE:
        del place[last]
    else:
        place[last] = value
    return json.dumps(document)


def test_round_trip_keeps_everything():
    case = from_document(GOOD)
    assert (case.machine.cores, case.machine.ub_bytes, case.symbols) == (3, 253952, {"m": 2})
    assert case.inputs["idx"].view().tolist() == [[2, 0], [2, 0]]
    for again in (loads(dumps(case)), pickle.loads(pickle.dumps(case))):
        assert (again.digest(), dumps(again)) == (case.digest(), dumps(case))


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_value_is_written_exactly(dtype):
    raw = np.random.default_rng(0).integers(0, 2 if dtype == "bool" else 256, 4096, np.uint8)
    values = np.append(raw.view(DTYPES[dtype]), np.array(-0.0).astype(DTYPES[dtype]))
    back = loads(dumps(single("cast", Tensor.dense(values), dtype=dtype))).inputs["a0"].view()
    assert identical(back, values).all()


def test_fill_follows_the_format():
    def z(seed, p):
        z = (seed * 2**32 + p + 1) * 0x9E3779B97F4A7C15 % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        return z ^ z >> 31

    places = [0, 1, 40000]
    assert z(0, 0) == 0xE220A8397B1DCDAF  # SplitMix64's first output from state 0
    for dtype, low, high in [
        ("int8", -4, 4),
        ("uint64", 0, 2**64),
        ("int64", -(2**63), 5),
        ("bool", 0, 2),
    ]:
        got = Fill(7, low, high).storage(40001, dtype)[places]
        assert got.tolist() == [low + z(7, p) % (high - low) for p in places]
    got = Fill(-3, -4, 4).storage(40001, "float64")[places]
    assert got.tolist() == [-4 + (z(-3, p) >> 11) * 2.0**-53 * 8 for p in places]


def test_bfloat16_is_rounded_once():
    tie = 1 + 2.0**-8
    got = round_to(np.array([tie, tie + 2.0**-40, -tie - 2.0**-40]), "bfloat16")
    assert got.astype(float).tolist() == [1, 1 + 2.0**-7, -1 - 2.0**-7]


@pytest.mark.parametrize(
    "encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gbk"]
)
def test_files_as_people_save_them(tmp_path, encoding):
    text = json.dumps(GOOD, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    (tmp_path / "a.json").write_bytes(text.encode(encoding))
    assert dumps(read_case(tmp_path / "a.json")) == dumps(from_document(GOOD))


HUGE = {"dtype": "float32", "shape": [2**20, 2**20], "fill": {"seed": 0, "low": 0, "high": 1}}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (changed("format", 2), "format: is 2;"),
        (changed("format", GONE), "format: is missing"),
        (changed("titel", "x"), "titel: unknown key; did you mean 'title'?"),
        (
            changed("inputs.x.stride", [3, 1]),
            "inputs.x.stride: unknown key; did you mean 'strides'?",
        ),
        (changed("inputs.w.fill.hi", 1), "inputs.w.fill.hi: unknown key; did you mean 'high'?"),
        (changed("inputs.x.dtype", "flaot32"), "inputs.x.dtype: unknown dtype 'flaot32'; did you"),
        (changed("inputs.x.data", [1]), "inputs.x.data: has 1 elements but the view needs 6"),
        (changed("inputs.x.data", [[1, 2, 3], [4, 5, 6]]), "inputs.x.data[0]: expected"),
        (changed("inputs.x.data.0", 1e99), "inputs.x.data[0]: '1e+99' does not fit float32"),
        (changed("inputs.x.shape", ["n", 3]), "inputs.x.shape: unknown symbol 'n'"),
        (changed("inputs.x.shape", ["print(1)", 3]), "is not a formula"),
        (changed("inputs.x.shape", [1] * 17), "rank 17 is over the limit"),
        (changed("inputs.x", 5), "inputs.x: expected object"),
        (changed("inputs.idx.strides", [0, -2]), "inputs.idx.offset: the view reaches position -1"),
        (changed("inputs.idx.data.0", 0.5), "inputs.idx.data[0]"),
        (changed("inputs.big", HUGE), "inputs.big: 1,099,511,627,776 elements are over the limit"),
        (changed("nodes.0.axis", 2), "nodes[0].axis: 2 is out of range"),
        (changed("nodes.0.axis", True), "nodes[0].axis: is 'True'; give an integer"),
        (changed("nodes.2.keepdim", True), "nodes[2].keepdim: unknown key for reduce_sum; did you"),
        (changed("nodes.0.op", "gather_element"), "did you mean 'gather_elements'?"),
        (changed("nodes.0.args", ["x", "y"]), "nodes[0].args: 'y' is not defined above"),
        (changed("nodes.1.args", ["g", "idx"]), "mixes float32 and int64"),
        (
            changed("nodes", [{"op": "abs", "args": ["x"], "out": "y"}] * 513),
            "over the limit of 512",
        ),
        (changed("outputs", ["z"]), "outputs: 'z' is not defined"),
        (changed("expect.y.shape", [1, 2]), "expect.y.shape: is [1, 2]; the graph gives [2]"),
        (changed("machine.cores", 0), "machine.cores: is 0"),
        ('{"format": 1, "format": 1}', "format: appears twice"),
        ('{"format": 1,}', "line 1, column"),
        ("[" * 100000, "nested too deeply"),
        ("", "the file is empty"),
    ],
    ids=lambda value: value[:30] if len(value) < 90 else "",
)
def test_bad_input_gets_one_line_and_exit_2(tmp_path, text, words):
    path = tmp_path / "bad.json"
    path.write_text(text)
    ran = cli("check", path)
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert str(path) in ran.err
    assert words in ran.err


def test_an_oversized_file_is_refused_unread(tmp_path):
    with open(tmp_path / "a.json", "wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="over the limit of 64 MiB"):
        read_case(tmp_path / "a.json")


def test_damaged_files_give_a_case_or_exit_2(tmp_path, rounds=120):
    path, rng, seen = tmp_path / "a.json", random.Random(0), set()
    for raw in [
        *damaged_files(json.dumps(GOOD).encode(), rng, rounds),
        *damaged_documents(GOOD, rng, rounds),
    ]:
        path.write_bytes(raw)
        ran = cli("check", path, "--json")
        seen.add(ran.status)
        assert not [r for r in ran.json["results"] if r.get("kind") == "crash"], raw
    assert seen == {0, 1, 2}


def test_a_long_storage_goes_to_a_file_beside_the_case(tmp_path):
    storage = np.arange(40).astype(DTYPES["bfloat16"])
    case = Case.single("abs", {"x": Tensor("bfloat16", (3, 4), (1, 9), 2, storage)}, {})
    write_case(case, path := tmp_path / "case.json", most_listed=39)
    (beside,) = tmp_path.glob("*.bin")
    assert '"data"' not in path.read_text()
    assert read_case(path).digest() == case.digest()
    text = path.read_text()
    path.write_text(text.replace(beside.name, f"../{tmp_path.name}/{beside.name}"))
    with pytest.raises(InputError, match="with no path"):
        read_case(path)
    path.write_text(text)
    beside.write_bytes(beside.read_bytes()[:-2])
    with pytest.raises(InputError, match="damaged or cut short"):
        read_case(path)
    beside.unlink()
    with pytest.raises(InputError, match="is not beside the case file"):
        read_case(path)
