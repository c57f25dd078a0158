import random

import numpy as np

from strideproof.models.ir.casefile import read_case
from support.cli import cli
from support.damage import damaged_files
from support.extras import need

onnx = need("onnx")

EMBEDDING = """
<ir_version: 8, opset_import: ["" : 13]>
block (int32[batch, tokens] ids, float[30, 8] table, float[64, 8] places, float[8] bias)
    => (float[batch, tokens, 8] y, float[30, 8] z)
<int64[1] zero = {0}, int64 one = {1}, int64[1, 6] counting = {0, 1, 2, 3, 4, 5},
 int64[1] second = {1}, float two = {2}>
{
    wide = Cast <to = 7> (ids)
    words = Gather (table, wide)
    shape = Shape (ids)
    length = Gather (shape, one)
    end = Unsqueeze (length, zero)
    positions = Slice (counting, zero, end, second)
    placed = Gather (places, positions)
    summed = Add (words, placed)
    squared = Pow (summed, two)
    mean = ReduceMean <axes = [-1]> (squared)
    y = Sub (summed, mean)
    rows = Unsqueeze (zero, zero)
    update = Unsqueeze (bias, zero)
    z = ScatterND (table, rows, update)
}
"""


def saved(tmp_path):
    path = tmp_path / "model.bin"
    path.write_bytes(onnx.parser.parse_model(EMBEDDING).SerializeToString())
    return path


def test_each_gather_takes_the_nodes_that_fuse_with_it(tmp_path):
    done = cli(
        "import", saved(tmp_path), "--out", tmp_path / "out", "--dim", "tokens=5", "--json"
    ).json
    words, places, put = map(read_case, done["imported"])
    assert [node.op for node in words.nodes] == ["cast", "take", "add", "mul", "reduce_mean"]
    assert [words.types[name].shape for name in words.outputs] == [(2, 5, 8), (2, 5, 1)]
    np.testing.assert_array_equal(places.inputs["index"].view(), [[0, 1, 2, 3, 4]])
    assert put.nodes[0].op == "index_put"
    assert [one["reason"] for one in done["skipped"]] == ["it only picks a size out of a shape"]
    assert cli("check", *done["imported"]).status == 0


def test_an_unknown_size_is_refused(tmp_path):
    ran = cli("import", saved(tmp_path), "--out", tmp_path / "out", "--dim", "token=5")
    assert (ran.status, "did you mean 'tokens'" in ran.err) == (2, True)


def test_an_op_name_that_is_no_text_is_damage(tmp_path):
    path = saved(tmp_path)
    path.write_bytes(path.read_bytes().replace(b"Add", b"A\xffd"))
    ran = cli("import", path, "--out", tmp_path / "out")
    assert (ran.status, "is damaged" in ran.err) == (2, True)


def test_damaged_models_give_cases_or_exit_2(tmp_path, rounds=100):
    path, rng, seen = saved(tmp_path), random.Random(0), set()
    raw = path.read_bytes()
    flipped = (
        raw[:at] + rng.randbytes(1) + raw[at + 1 :] for at in rng.choices(range(len(raw)), k=rounds)
    )
    for damaged in [*flipped, *damaged_files(raw, rng, rounds // 4)]:
        path.write_bytes(damaged)
        seen.add(cli("import", path, "--out", tmp_path / "out").status)
    assert seen == {0, 2}


HANGS_ON_VALUES = """
<ir_version: 8, opset_import: ["" : 15]>
block (float[n, 3] x) => (float[n, 3] y) <float level = {0.75}>
{
    over = Greater (x, level)
    where = NonZero (over)
    places = Transpose (where)
    picked = GatherND (x, places)
    shape = Shape (x)
    zeros = ConstantOfShape (shape)
    y = ScatterND (zeros, places, picked)
}
"""


def test_a_model_is_run_for_what_cannot_be_inferred(tmp_path):
    need("onnxruntime")
    path = tmp_path / "model.onnx"
    path.write_bytes(onnx.parser.parse_model(HANGS_ON_VALUES).SerializeToString())
    command = ("import", path, "--out", tmp_path / "out", "--json")
    assert len(cli(*command).json["imported"]) == 3
    np.savez(tmp_path / "in.npz", x=np.float32([[0, 1, 0], [0, 0, 0], [1, 0, 1]]))
    found, picked, put = map(
        read_case, cli(*command, "--inputs", tmp_path / "in.npz").json["imported"]
    )
    assert found.types["y"].shape == (3, 2)
    for case in (picked, put):
        assert [case.inputs[f"index{d}"].view().tolist() for d in (0, 1)] == [[0, 2, 2], [1, 0, 2]]
    np.savez(tmp_path / "in.npz", x=np.float32([1]))
    ran = cli(*command, "--inputs", tmp_path / "in.npz")
    assert (ran.status, "does not run on --inputs" in ran.err) == (2, True)
