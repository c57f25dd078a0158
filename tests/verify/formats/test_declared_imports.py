"""Rows and nodes that become the ops which declare them in `imports`."""

import csv
import json

import numpy as np
import pytest

from strideproof.models.ir.casefile import read_case, write_case
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.ops import INDEXED_OPS, OPS
from strideproof.ops import Data, Foreign, op
from strideproof.strategies.choose import Seeded
from strideproof.strategies.domain import Domain
from strideproof.strategies.draw import one_op
from strideproof.verify import oracle
from strideproof.verify.formats.reading import import_file
from strideproof.verify.formats.writing import export_file
from support.cli import cli
from support.extras import need


def ttk(tmp_path, kernel, dtypes, shapes, attrs=None, outputs="", ranges=""):
    cells = {"op_name": kernel, "input_dtypes": dtypes.split(), "input_shapes": shapes}
    cells |= {"attributes": attrs or {}, "output_shapes": outputs, "input_data_ranges": ranges}
    with open(tmp_path / "t.csv", "w", newline="") as file:
        csv.writer(file).writerows([cells, cells.values()])
    return tmp_path / "t.csv"


def valid_cases(path, op=None):
    done = import_file(path, path.parent / "out", op=op)
    cases = [read_case(one) for one in done.paths]
    for case in cases:
        oracle.evaluate(case)
    return cases, [one.reason for one in done.skipped]


@pytest.fixture
def own_ops():
    before = dict(OPS)
    yield
    for name in OPS.keys() - before.keys():
        del OPS[name]


BAG = {"mode": "max", "padding_idx": -3, "include_last_offset": False}
FLOAT_ROWS = "float32 int32 float32"


@pytest.mark.parametrize(
    ("row", "name", "attrs", "shape"),
    [
        (
            ("gather_nd", "complex64 int32", [[2, 9, 3], [2, 5, 2]], {"batch_dims": 1}),
            "gather_nd",
            {"batch_dims": 1},
            (2, 5),
        ),
        (("gather_v2", "fp8e4m3 int64", [[9, 3], [4]]), "take", {"axis": 0}, (4, 3)),
        (
            ("scatter_nd_max", FLOAT_ROWS, [[4, 9], [5, 2], [5]]),
            "scatter_nd",
            {"reduce": "max"},
            (4, 9),
        ),
        (
            ("scatter_nd", "int32 int8 int32", [[5, 1], [5, 2], [2]], {}, [[7, 2]]),
            "scatter_nd",
            {"reduce": "add"},
            (7, 2),
        ),
        (
            ("scatter_min", FLOAT_ROWS, [[4, 3], [2, 5], [2, 5, 3]]),
            "index_reduce",
            {"reduce": "min"},
            (4, 3),
        ),
        (
            ("inplace_index_fill", FLOAT_ROWS, [[4, 3], [2], [1]], {"dim": 1}),
            "index_fill",
            {"axis": 1},
            (4, 3),
        ),
        (
            ("embedding_bag", "float16 int32 int64", [[9, 2], [3, 4], [3]], BAG),
            "embedding_bag",
            {"mode": "max", "padding_index": 6},
            (3, 2),
        ),
        (("masked_scatter", "int8 bool int8", [[4, 9], [9], [5]]), "masked_scatter", {}, (4, 9)),
        (
            ("repeat_interleave", "int8 int64", [[4, 3], [1]], {"axis": -1, "repeats": [2]}),
            "repeat_interleave",
            {"axis": -1},
            (4, 6),
        ),
        (
            ("unsorted_segment_prod", "int8 int64 int64", [[4, 3], [4], []], {"num_segments": 2}),
            "segment_reduce",
            {"reduce": "mul"},
            (2, 3),
        ),
        (
            ("sparse_segment_mean", "float32 int32 int64", [[4, 3], [9], [9]], {}, [[5, 3]]),
            "sparse_segment_reduce",
            {"reduce": "mean"},
            (5, 3),
        ),
        (
            ("bucketize_v2", "bfloat16 bfloat16", [[4], [99]], {"right": True}),
            "bucketize",
            {"right": True},
            (4,),
        ),
        (("bucketize", "int32", [[4]], {"boundaries": [1, 5]}), "bucketize", {}, (4,)),
        (("non_zero", "int32", [[4, 2]], {}, [[-1, 2]], [[1, 3]]), "nonzero", {}, (8, 2)),
    ],
)
def test_kernels_of_the_newer_ops(tmp_path, row, name, attrs, shape):
    cases, skipped = valid_cases(ttk(tmp_path, *row))
    assert not skipped
    (case,) = cases
    assert (case.nodes[0].op, case.types["y"].shape) == (name, shape)
    assert attrs.items() <= case.nodes[0].attrs.items()


def test_a_row_that_several_ops_can_express_becomes_the_one_asked_for(tmp_path):
    path = ttk(tmp_path, "inplace_index_add", FLOAT_ROWS, [[4, 3], [2], [4, 2]], {"axis": 1})
    for flags, name in (((), "index_put"), (("--op", "index_add"), "index_reduce")):
        (made,) = cli("import", path, "--out", tmp_path / "o", *flags, "--json").json["imported"]
        assert read_case(made).nodes[0].op == name


def test_atk_attributes_are_read_by_their_place(tmp_path):
    def tensor(dtype, *shape):
        return {"type": "tensor", "dtype": dtype, "shape": shape, "range_values": [0, 6]}

    def attrs(*values):
        return [{"type": "attr", "range_values": value} for value in values]

    bag = [tensor("fp32", 7, 2), tensor("int32", 6), tensor("int32", 3)]
    apis = [
        ("EmbeddingBag", [*bag, *attrs(False, 1, False), tensor("fp32", 6), *attrs(True, -1)]),
        ("EmbeddingBag", [*bag, *attrs(False, 0, False), tensor("fp32", 6), *attrs(True, -1)]),
        ("RepeatInterleaveIntWithDim", [tensor("fp16", 2, 3), *attrs(4, [-1, 0], 12)]),
        ("InplaceMaskedScatter", [tensor("fp16", 3), tensor("bool", 3), tensor("fp16", 1)]),
        ("Unique2", [tensor("int8", 40), *attrs(True, True, True)]),
    ]
    (tmp_path / "t").write_text(json.dumps([{"aclnn_name": k, "inputs": v} for k, v in apis]))
    (mean, repeat, masked, distinct), skipped = valid_cases(tmp_path / "t")
    assert (mean.nodes[0].attrs, mean.types["y"].shape) == (
        {"mode": "mean", "padding_index": None},
        (2, 2),
    )
    assert (repeat.types["y"].shape, len(distinct.outputs)) == ((2, 12), 3)
    assert masked.inputs["mask"].view().sum() <= 1
    assert skipped == ["weights for each sample have no counterpart"]


MODEL = """
<ir_version: 8, opset_import: ["" : 18]>
m (float[2, 5, 3] x, int64[2, 4, 1] i, int64[4, 2] j, float[4, 3] u, bool[5] keep, int64 n)
    => (float[2, 4, 3] a)
<int64 start = {-3}, int64 stop = {4}, int64 step = {2}>
{
    batched = GatherND <batch_dims = 1> (x, i)
    a = Relu (batched)
    b = ScatterND <reduction = "min"> (x, j, u)
    c = NonZero (x)
    d = Unique (x)
    e = Compress <axis = 1> (x, keep)
    f = Range (start, stop, step)
    g = Range (start, stop, n)
    h = Unique <axis = 0> (x)
}
"""


def test_onnx_nodes_of_the_newer_ops(tmp_path):
    (tmp_path / "m").write_bytes(need("onnx").parser.parse_model(MODEL).SerializeToString())
    cases, skipped = valid_cases(tmp_path / "m")
    assert [[node.op for node in case.nodes] for case in cases] == [
        ["gather_nd", "relu"],
        *([name] for name in ("scatter_nd", "nonzero", "unique", "masked_select", "arange")),
    ]
    assert cases[1].nodes[0].attrs == {"reduce": "min"}
    np.testing.assert_array_equal(oracle.evaluate(cases[-1])["y"].value, [-3, -1, 1, 3])
    assert skipped == [
        "its step is not a constant",
        "distinct slices along an axis have no counterpart",
    ]


@pytest.mark.parametrize("name", INDEXED_OPS)
def test_every_op_exports_a_row_that_imports_again(tmp_path, name, rounds=6):
    for seed in range(rounds):
        case = one_op.single(Seeded(seed), Domain(max_elements=200, batch_dims=True), name)
        write_case(case, tmp_path / "c.json")
        export_file(str(tmp_path / "c.json"), "ttk", tmp_path / "row.csv")
        backs, skipped = valid_cases(tmp_path / "row.csv", name)
        assert not skipped
        (back,), (node,) = backs, case.nodes
        assert (back.nodes[0].op, back.nodes[0].absent) == (name, node.absent)
        assert [back.types[arg] for arg in back.nodes[0].args] == [case.types[a] for a in node.args]
        for key in node.attrs.keys() - {"axes"}:
            assert back.nodes[0].attrs[key] == node.attrs[key]


OWN = """
from strideproof.ops import Data, Foreign, Index, Number, op
@op(x=Data("n d", written=True), slots=Index("k", into="n", unique=True), rows="k d",
    gain=Number(0, 9, 1),
    imports=Foreign("ttk:scatter_update", "slots _ x rows", renames={"gain": "g"}))
def put_rows(x, slots, rows, gain):
    x[slots] = rows
"""


def test_a_users_op_comes_before_the_built_in_ones(tmp_path, own_ops):
    (tmp_path / "own.py").write_text(OWN)
    path = ttk(
        tmp_path, "scatter_update", "int32 int8 fp16 fp16", [[6], [1], [6, 2], [6, 2]], {"g": 3}
    )
    done = cli("import", path, "--out", tmp_path / "o", "--op-file", tmp_path / "own.py", "--json")
    case = read_case(done.json["imported"][0])
    assert (case.nodes[0].op, case.nodes[0].attrs) == ("put_rows", {"gain": 3})
    assert sorted(case.inputs["slots"].view()) == list(range(6))


@pytest.mark.parametrize(
    ("imports", "words"),
    [
        (lambda: "csv:copy", "is no FORMAT:NAME"),
        (lambda: Foreign("ttk:copy", fixed={"axis": 0}), "'axis' is no attribute"),
        (lambda: Foreign("ttk:copy", "y"), "leaves out x"),
        (lambda: [3], "give FORMAT:NAME or a Foreign"),
    ],
)
def test_a_wrong_declaration_is_refused(imports, words):
    with pytest.raises(InputError, match=words):
        op(x=Data("n"), returns="n", imports=imports())(lambda x: x)
