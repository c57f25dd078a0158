"""Small tables of our own, in each format."""

import csv
import io
import json
import random

import numpy as np
import pytest

from strideproof.models.ir.casefile import read_case
from strideproof.models.ir.fill import Fill, Unique
from support.cli import cli
from support.damage import damaged_documents, damaged_files

TTK = [
    [
        "testcase_name",
        "op_name",
        "input_dtypes",
        "input_shapes",
        "attributes",
        "input_data_ranges",
        "output_shapes",
    ],
    [
        "取数",
        "gather_elements",
        "('float16', 'int32')",
        "((5, 3), (2, 3))",
        "{'dim': -2}",
        "((-inf, inf), (0, 5))",
        "((2, 3),)",
    ],
    [
        "batched",
        "gather_v2",
        "('int8', 'int64', 'int32')",
        "((2, 4, 3), (2, 5), (1,))",
        "{'axis': 1, 'batch_dims': 1}",
        "((None, None),)",
        "((2, 5, 3),)",
    ],
    ["topk", "top_k", "('float32',)", "((4,),)", "{}", "", ""],
    [
        "greatest",
        "scatter_elements",
        "('int32', 'int32', 'int32')",
        "((3, 9), (2, 7), (3, 8))",
        "{'axis': 1, 'reduction': 'max'}",
        "((1, 1), (0, 99))",
        "",
    ],
    [
        "put",
        "index_put_v2",
        "('float32', 'float32', 'int64', 'int64', ('int32', 'int32'))",
        "((4, 2, 5), (6,), (3,), (3,), ((3,), (3,)))",
        "{'indexed_sizes': [1, 0, 1], 'accumulate': True}",
        "((0, 1), (0, 1), (0, 0), (0, 0), (-4, -1), (2, 2))",
        "",
    ],
    [
        "segments",
        "unsorted_segment_sum",
        "('float32', 'int64', 'int32')",
        "((9, 2), (9,), (1,))",
        "{'num_segments': 3}",
        "",
        "((3, 2),)",
    ],
    ["code", "gather_v2", "('int8', 'int64')", "__import__('os').mkdir('ran')", "{}", "", ""],
]
PYPTO = [
    [
        "case_name",
        "input_shape",
        "input_dtype",
        "input_datarange",
        "output_shape",
        "axis",
        "src",
        "reduce",
    ],
    ["scalar", "[4, 3],[2, 3]", "fp32,int64", "[-1,1],[0,4]", "[4, 3]", "0", "2.5", "multiply"],
]


def argument(dtype, shape, values, kind="tensor"):
    return {"name": None, "type": kind, "dtype": dtype, "shape": shape, "range_values": values}


def attr(value):
    return argument("int", None, value, "attr")


NORMAL = {"name": "nd", "mean": [-4, 4], "std": [1, 3]}
X, I = argument("fp32", [4, 3], NORMAL), argument("int64", [2, 3], [0, 4])  # noqa: E741
ROWS = argument("int32", [2], 1, "tensors")
ATK = [
    {"id": at, "aclnn_name": name, "inputs": inputs}
    for at, (name, inputs) in enumerate(
        [
            ("Gather", [argument("bf16", [4, 3], ["nan"]), attr(0), I]),
            ("Take", [X, I]),
            ("ScatterValue", [X, attr(0), I, argument("int8", None, -2, "scalar"), attr(1)]),
            ("Index", [X, [ROWS, ROWS]]),
            ("IndexPutImpl", [X, [ROWS], argument("fp32", [2, 3], "null"), attr(True)]),
            (
                "IndexAdd",
                [
                    X,
                    attr(0),
                    {**ROWS, "type": "tensor"},
                    {**X, "shape": [2, 3]},
                    argument("fp32", None, 2, "scalar"),
                ],
            ),
            ("GatherNd", [X, argument("int64", [5, 2], [0, 2])]),
            ("GatherV2", [argument("complex64", [4], [0, 1]), attr(0), I]),
        ]
    )
]
PYPTO_JSON = {
    "test_cases": [
        {
            "case_name": "put",
            "operation": "IndexPut_",
            "input_tensors": [
                {"shape": shape, "dtype": dtype, "data_range": {"min": 0, "max": 3}}
                for shape, dtype in [
                    ([3, 4], "fp16"),
                    ([12], "fp16"),
                    ([12], "int32"),
                    ([12], "int32"),
                ]
            ],
            "params": {"accumulate": False},
        }
    ]
}


def as_csv(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


def imported(tmp_path, content):
    (tmp_path / "table").write_bytes(content if isinstance(content, bytes) else content.encode())
    ran = cli("import", tmp_path / "table", "--out", tmp_path / "cases", "--json")
    assert ran.status == 0, ran.err
    return ran.json


def cases_of(tmp_path, content):
    done = imported(tmp_path, content)
    assert cli("check", *done["imported"]).status == 0
    return [read_case(path) for path in done["imported"]], done["skipped"]


def test_ttk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (gather, take, scatter, put, segments), skipped = cases_of(tmp_path, as_csv(TTK))
    assert (gather.title, gather.nodes[0].attrs, gather.inputs["index"].source.high) == (
        "取数",
        {"axis": -2},
        5,
    )
    assert take.nodes[0].attrs == {"axis": 1, "batch_dims": 1}
    assert (scatter.nodes[0].attrs["reduce"], scatter.inputs["x"].view().max()) == ("max", 1)
    assert [len(set(row)) for row in scatter.inputs["index"].view().tolist()] == [7, 7]
    assert put.nodes[0].attrs == {"axes": (0, 2), "accumulate": True}
    assert (put.inputs["values"].shape, put.inputs["index0"].view().max() < 0) == ((3, 2), True)
    assert segments.types["y"].shape == (3, 2)
    assert [(one["row"], one["reason"][-15:]) for one in skipped] == [
        (3, " no counterpart"),
        (7, ", not a literal"),
    ]
    assert not (tmp_path / "ran").exists()


def test_atk(tmp_path):
    (gather, take, scatter, *rest), skipped = cases_of(tmp_path, json.dumps(ATK))
    assert np.isnan(gather.inputs["x"].view()).all()
    assert take.inputs["x"].shape == (12,)
    assert (scatter.inputs["updates"].strides, scatter.inputs["updates"].view().max()) == (
        (0, 0),
        -2,
    )
    assert [[node.op for node in case.nodes] for case in rest] == [
        ["index"],
        ["index_put"],
        ["mul", "index_put"],
        ["index"],
        ["take"],
    ]
    assert (skipped, rest[-1].inputs["x"].dtype) == ([], "complex64")


def test_numbers_saved_as_text_or_with_a_point_give_the_same_cases(tmp_path):
    clean = json.dumps(ATK[:2])
    for spell in (str, float):
        saved = json.dumps(json.loads(clean, parse_int=spell))
        assert imported(tmp_path, saved) == imported(tmp_path, clean)


def test_pypto(tmp_path):
    (scatter,), _ = cases_of(tmp_path, as_csv(PYPTO))
    assert (scatter.nodes[0].attrs["reduce"], scatter.inputs["updates"].view().min()) == (
        "mul",
        2.5,
    )
    (put,), _ = cases_of(tmp_path, json.dumps(PYPTO_JSON))
    assert (
        len(set(zip(put.inputs["index0"].view(), put.inputs["index1"].view(), strict=True))) == 12
    )


@pytest.mark.parametrize("table", [TTK, PYPTO])
@pytest.mark.parametrize(
    "save",
    [
        lambda t: as_csv(t, ";").replace("2.5", "2,5"),
        lambda t: as_csv(t, "\t").encode("utf-16"),
        lambda t: as_csv(t).encode("utf-8-sig"),
        lambda t: as_csv(t).encode("gbk"),
        lambda t: "sep=;\n" + as_csv(t, ";"),
        lambda t: as_csv([["Gather cases, March", ""], [], t[0], ["", ""], *t[1:], [""] * 7]),
        lambda t: as_csv([[f" {cell.upper().replace('_', ' ')}" for cell in t[0]], *t[1:]]),
        lambda t: as_csv([t[0], *([row[0], *(cell.upper() for cell in row[1:])] for row in t[1:])]),
        lambda t: as_csv([row[::-1] for row in t]).replace("'", "\u2019"),
    ],
)
def test_tables_as_spreadsheets_save_them_give_the_same_cases(tmp_path, table, save):
    assert (
        imported(tmp_path, save(table))["imported"] == imported(tmp_path, as_csv(table))["imported"]
    )


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"PK\x03\x04", "damaged or cut short"),
        (b"a,b\n1,2\n", "is no TTK CSV"),
        (b"op_name,input_shapes\n", "holds no gather"),
        (b"op_name,input_shapes,Op_Name\n", "appears twice"),
        (b'[{"inputs": ', "not valid JSON"),
        (b'{"format": 1, "nodes": []}', "already a case file"),
    ],
)
def test_other_files_are_refused_with_the_cause(tmp_path, content, words):
    (tmp_path / "t").write_bytes(content)
    ran = cli("import", tmp_path / "t", "--out", tmp_path / "cases")
    assert (ran.status, words in ran.err) == (2, True)


def test_importing_again_keeps_what_was_edited(tmp_path):
    (path,) = imported(tmp_path, as_csv(PYPTO))["imported"]
    with open(path, "a") as file:
        file.write("  ")
    assert imported(tmp_path, as_csv(PYPTO))["imported"] == [path]
    with open(path) as file:
        assert file.read().endswith("  ")


@pytest.mark.parametrize("length", [1, 6, 12])
def test_a_unique_fill_never_repeats_within_a_line(length):
    lines = (
        Fill(3, -2, 10, Unique(length, stride=5))
        .storage(4 * length * 5, "int8")
        .reshape(4, length, 5)
    )
    assert (np.diff(np.sort(lines, axis=1), axis=1) > 0).all()
    assert -2 <= lines.min() <= lines.max() < 10
    assert len(set(lines[:, 0].ravel())) > 4


def test_damaged_tables_give_cases_or_exit_2(tmp_path, rounds=60):
    rng, seen = random.Random(0), set()
    files = [
        raw
        for text in (as_csv(TTK), as_csv(PYPTO), json.dumps(ATK))
        for raw in damaged_files(text.encode(), rng, rounds)
    ]
    files += [
        raw for document in (ATK, PYPTO_JSON) for raw in damaged_documents(document, rng, rounds)
    ]
    for raw in files:
        (tmp_path / "t").write_bytes(raw)
        seen.add(cli("import", tmp_path / "t", "--out", tmp_path / "cases").status)
    assert seen == {0, 2}
    assert all(read_case(path) for path in (tmp_path / "cases").iterdir())
