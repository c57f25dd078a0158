import csv
import json
import runpy
import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from strideproof.models.ir.case import Record
from strideproof.models.ir.casefile import read_case, write_case
from strideproof.models.ir.dtypes import DTYPES
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.form.attributes import REDUCES
from strideproof.models.ir.ops import BUILT_IN_OPS, OPS
from strideproof.models.ir.tensor import Tensor
from strideproof.strategies.choose import Seeded
from strideproof.strategies.domain import Domain
from strideproof.strategies.draw import one_op
from strideproof.verify import oracle
from strideproof.verify.compare import accepted
from strideproof.verify.findings import corpus
from strideproof.verify.formats.writing import export_file
from strideproof.verify.formats.writing.export import PROMISES
from strideproof.verify.replay import shipped_corpus
from support.cases import graph, index, node, single, view
from support.cli import cli
from support.extras import need

SMALL_ELEMS = 100_000
HOSTILE = "=1+1\n\"\"\"'''\\\r; import os; os.mkdir('ran') # ../取"


@cache
def small_corpus():
    """Cases under promises, and those that need huge tensors, have tests of their own."""
    found = corpus.cases(shipped_corpus())
    apart = {*PROMISES, "huge"}
    plain = ((p, c) for p, c in found if not (c.finding and c.finding.options.keys() & apart))
    return [(path, case) for path, case in plain if case.elements <= SMALL_ELEMS]


def saved(tmp_path, case):
    write_case(case, tmp_path / "case.json")
    return str(tmp_path / "case.json")


def run_script(path, form):
    defined = runpy.run_path(str(path))
    if form == "pytest":
        (test,) = (value for name, value in defined.items() if name.startswith("test_"))
        test()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("form", ["numpy", "pytest", "torch"])
def test_scripts_of_the_corpus_run_and_agree(tmp_path, form):
    """A framework's own bugs are left out here: their scripts must fail, as tested below."""
    if form == "torch":
        need("torch")
    chosen = [p for p, c in small_corpus() if form == "numpy" or p.parent.name != "frameworks"]
    assert len(chosen) > 30
    for path in chosen:
        export_file(str(path), form, tmp_path / "repro.py", "torch" if form == "torch" else None)
        assert "import strideproof" not in (tmp_path / "repro.py").read_text()
        run_script(tmp_path / "repro.py", form)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("op", BUILT_IN_OPS)
def test_numpy_scripts_of_every_op_agree(tmp_path, op, rounds=8):
    domain = Domain(max_elements=300, batch_dims=True, reduces=REDUCES, dtypes=tuple(DTYPES))
    for seed in range(rounds):
        export_file(
            saved(tmp_path, one_op.single(Seeded(seed), domain, op)), "numpy", tmp_path / "r.py"
        )
        run_script(tmp_path / "r.py", "numpy")


KERNELS = """
import numpy as np
def packed(x, index, axis):
    strides = np.empty_like(x, order="C").strides
    return np.take(np.lib.stride_tricks.as_strided(x, strides=strides), index, axis)
def writes(x, index, axis):
    x[...] = np.take(x, index, axis)
    return x
def whole(case, inputs):
    return {case["outputs"][0]: packed(*inputs.values(), case["nodes"][0]["axis"])}
"""


@pytest.mark.parametrize(
    ("function", "op", "rows", "words"),
    [
        ("packed", "take", 2, "mismatch: y, element 0"),
        ("packed", "take", 70000, "mismatch: y, element 0"),
        ("whole", None, 2, "mismatch: y, element 0"),
        ("writes", "take", 2, "input_modified"),
    ],
)
def test_a_script_fails_for_the_same_reason_without_strideproof(
    tmp_path, function, op, rows, words
):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "sibling.py").write_text(KERNELS)
    (tmp_path / "lib" / "k.py").write_text("from sibling import *")
    case = single(
        "take",
        Tensor("float32", (rows, 2), (3, 1), 0, Fill(1, 0, 9)),
        index([1, 0]),
        axis=int(rows > 2),
    )
    if rows > 2:
        words = "mismatch: y, element 2"
    record = Record(f"lib/k.py:{function}", op=op)
    done = export_file(saved(tmp_path, replace(case, finding=record)), "numpy", tmp_path / "r.py")
    assert len(done.paths) == 1
    assert len((tmp_path / "r.py").read_text().splitlines()) < 75
    code = "import sys, runpy; sys.modules['strideproof'] = None; runpy.run_path('r.py')"
    ran = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert f"AssertionError: {words}" in ran.stderr


def test_a_torch_script_fails_exactly_when_check_does(tmp_path):
    need("torch")
    case = single(
        "gather_elements",
        view(range(4), [2, 2], [2, 1]),
        view([1, 0], [2, 2], [1, 0], dtype="int32"),
    )
    path = saved(tmp_path, case)
    export_file(path, "torch", tmp_path / "r.py")
    ran = subprocess.run([sys.executable, tmp_path / "r.py"], capture_output=True, text=True)
    assert (ran.returncode != 0) == (cli("check", path, "--target", "torch").status == 1)


def onnx_reference(path):
    class GatherElements(need("onnx.reference.op_run").OpRun):
        """ONNX's own fails on an axis longer than `np.choose` takes: 32 under NumPy 1."""

        op_domain = ""

        def _run(self, data, indices, axis):
            part = [slice(extent) for extent in indices.shape]
            part[axis] = slice(None)
            return (np.take_along_axis(data[tuple(part)], indices, axis),)

    return need("onnx.reference").ReferenceEvaluator(str(path), new_ops=[GatherElements])


def test_onnx_models_of_the_corpus_run_and_agree_or_are_refused(tmp_path):
    onnx, runtime = need("onnx"), need("onnxruntime")
    errors = runtime.capi.onnxruntime_pybind11_state
    ran = 0
    for path, case in small_corpus():
        try:
            export_file(str(path), "onnx", tmp_path / "m.onnx")
        except InputError as refusal:
            assert "ONNX" in str(refusal)
            continue
        onnx.checker.check_model(tmp_path / "m.onnx", full_check=True)
        if case.finding and case.finding.target == "onnxruntime":
            continue
        if path.stem.startswith("torch_index_reduce"):  # scatters of dtypes that it cannot load
            continue
        try:
            results = runtime.InferenceSession(tmp_path / "m.onnx").run(None, {})
        except (errors.NotImplemented, errors.RuntimeException) as error:
            # A scatter refuses some dtypes only as it runs.
            assert isinstance(error, errors.NotImplemented) or "not supported" in str(error), path
            results = onnx_reference(tmp_path / "m.onnx").run(None, {})
        for want, got in zip(oracle.evaluate(case).values(), results, strict=True):
            assert accepted(want, np.asarray(got).astype(want.value.dtype)).all(), path
        ran += 1
    assert ran > 30


def test_raw_files_of_the_corpus_hold_the_inputs_and_goldens(tmp_path):
    for at, (path, case) in enumerate(small_corpus()):
        out = tmp_path / str(at)
        export_file(str(path), "bin", out)
        manifest = json.loads((out / "manifest.json").read_text())
        for one in manifest["inputs"]:
            storage = np.fromfile(out / one["file"], DTYPES[one["dtype"]])
            back = Tensor(
                one["dtype"], tuple(one["shape"]), tuple(one["strides"]), one["offset"], storage
            )
            assert back.view().tobytes() == case.inputs[one["name"]].view().tobytes()
        for one, want in zip(manifest["outputs"], oracle.evaluate(case).values(), strict=True):
            golden = np.fromfile(out / one["file"], DTYPES[one["dtype"]]).reshape(one["shape"])
            assert accepted(want, golden).all()


def test_ttk_rows_of_the_corpus_import_again_or_are_refused(tmp_path):
    rows = 0
    for path, case in small_corpus():
        ran = cli("export", path, "--to", "ttk", "--out", tmp_path / "row.csv")
        if ran.status:
            assert (ran.status, "a TTK row holds one call" in ran.err) == (2, True)
            continue
        assert "neither the values" in ran.err
        (again,) = cli(
            "import",
            tmp_path / "row.csv",
            "--out",
            tmp_path / "in",
            "--op",
            case.nodes[0].op,
            "--json",
        ).json["imported"]
        back = read_case(again)
        if not OPS[case.nodes[0].op].sizes:  # a row holds no values for a size to hang on
            assert back.types["y"] == case.types[case.outputs[0]]
        assert back.nodes[0].op == case.nodes[0].op
        rows += 1
    assert rows > 5


@pytest.mark.parametrize("form", ["numpy", "pytest", "bin", "ttk"])
def test_names_and_titles_stay_text(tmp_path, monkeypatch, form):
    monkeypatch.chdir(tmp_path)
    take = replace(node("take", "x i", HOSTILE + "y"), args=(HOSTILE, "i"))
    case = graph({HOSTILE: view([1, 2], [2], [1]), "i": index([1])}, take, title=HOSTILE)
    done = export_file(saved(tmp_path, case), form, tmp_path / "out")
    if form == "ttk":
        with open(tmp_path / "out", encoding="utf-8", newline="") as file:
            assert next(csv.DictReader(file))["testcase_name"].startswith("'=1+1")
    elif form != "bin":
        run_script(tmp_path / "out", form)
    assert {path.name for path in tmp_path.iterdir()} == {"case.json", "out"}
    assert all(path.is_relative_to(tmp_path / "out") for path in done.paths)


def test_the_case_itself_is_never_overwritten(tmp_path):
    path = saved(tmp_path, single("abs", index([1])))
    assert cli("export", path, "--to", "numpy", "--out", path).status == 2
    assert read_case(path).nodes


HIDDEN_BUGS = """
import numpy as np
from numpy.lib.stride_tricks import as_strided
def right(x, index, axis):
    return np.take(x, index, axis)
def reads_a_gap(x, index, axis):
    return np.take(x, as_strided(index, strides=(8,)), axis)
def reads_past_the_end(x, index, axis):
    return np.take(x, index, axis) + 0 * as_strided(x, (3,))[2]
def reads_before_the_start(x, index, axis):
    as_strided(x, (2,), (-4,)).sum()
    return np.take(x, index, axis)
def writes_a_gap(x, index, axis):
    index.base[1] = 1
    return np.take(x, index, axis)
def returns_a_list(x, index, axis):
    return list(np.take(x, index, axis))
"""
GAPPED = single("take", view([1, 2], [2], [1]), view([0, 0, 0], [2], [2], dtype="int64"), axis=0)


@pytest.mark.parametrize(
    ("function", "form", "words"),
    [
        ("right", "numpy", "no longer fails"),
        ("reads_a_gap", "numpy", "still fails: IndexError"),
        ("reads_a_gap", "pytest", "still fails: IndexError"),
        ("reads_past_the_end", "numpy", "still fails: Fatal Python error: Segm"),
        ("reads_before_the_start", "numpy", "still fails: Fatal Python error: Segm"),
        ("writes_a_gap", "numpy", "still fails: AssertionError: input_modified"),
        ("returns_a_list", "numpy", "still fails: AttributeError"),
    ],
)
def test_an_export_is_rerun_and_fails_where_check_does(
    tmp_path, monkeypatch, function, form, words
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "k.py").write_text(HIDDEN_BUGS)
    record = Record(f"k.py:{function}", kind="crash", op="take")
    path = saved(tmp_path, replace(GAPPED, finding=record))
    done = cli("export", path, "--to", form, "--out", "r.py", "--json").json
    assert words in done["notes"][-1]
    assert done["fails"] == (function != "right")


def test_an_export_says_when_it_was_not_rerun(tmp_path):
    path = saved(tmp_path, replace(GAPPED, finding=Record("gone.py:f", kind="crash", op="take")))
    assert (
        "gone.py is not found" in cli("export", path, "--to", "numpy", "--out", tmp_path / "r").err
    )
    assert "not rerun" in cli("export", path, "--to", "bin", "--out", tmp_path / "b").err
    _, gapped = json.loads((tmp_path / "b" / "manifest.json").read_text())["inputs"]
    poisoned = np.fromfile(tmp_path / "b" / gapped["poisoned"], np.int64)
    assert poisoned.tolist() == [0, 0x5A5A5A5A5A5A5A5A, 0]


def test_an_onnx_model_is_rerun(tmp_path):
    need("onnxruntime")
    for case in (GAPPED, read_case(shipped_corpus() / "frameworks/onnxruntime_min_nan.json")):
        path = saved(tmp_path, case)
        done = export_file(path, "onnx", tmp_path / "m.onnx", "onnxruntime", rerun=True)
        results = cli("check", path, "--target", "onnxruntime", "--json").json["results"]
        assert done.fails == (results[1]["status"] == "fail")
