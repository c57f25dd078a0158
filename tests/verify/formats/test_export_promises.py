"""An export fails exactly where `check` does, under each promise and for each kind of call."""

import json
import os
import runpy
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from strideproof.models.ir.case import Case, Node, Record
from strideproof.models.ir.casefile import write_case
from strideproof.models.ir.ops import OPS
from strideproof.models.ir.tensor import Tensor
from strideproof.verify.formats.writing import export_file
from strideproof.verify.targets.protocol import TargetOptions
from support.cases import index, single, view
from support.cli import cli
from support.extras import need

KV_WRITE = Path(__file__).parents[3] / "examples/ops/kv_write.py"
KERNELS = """
import numpy as np
def adds(x, index, source):
    np.add.at(x, index, source)
def adds_to_a_copy(x, index, source, axis, reduce, include_self):
    y = x.copy(); np.add.at(y, index, source); return y
def adds_as_packed(x, index, source, **attrs):
    np.add.at(x, index, source); x.base[1] = 9
def index_add(x, index, source, axis):
    adds(x, index, source)
def graph_adds(case, inputs):
    adds(*inputs.values())
def raises(x, index, axis):
    return np.take(x, index, axis)
def clamps(x, index, axis):
    return np.take(x, index, axis, mode="clip")
def skips(x, index, axis):
    return np.where(index < len(x), clamps(x, index, axis), 0).astype(x.dtype)
def slices(x, index, axis):
    return x[: len(index)]
def strided(x, index, axis):
    return np.repeat(x[index], 2)[::2]
def narrow_sum(data, ids, num_segments):
    y = np.zeros(num_segments, data.dtype); np.add.at(y, ids, data); return y
def wide_sum(data, ids, num_segments):
    return narrow_sum(data.astype(np.float32), ids, num_segments).astype(data.dtype)
def conjugates(x, index, axis):
    return x[index].conj()
def distinct(x):
    return np.unique(x, return_inverse=True, return_counts=True)
def two_of_three(x):
    return distinct(x)[1:]
def weighs(data, index, ids, weights, num_segments, reduce):
    assert weights is None
    return narrow_sum(data[index], ids, num_segments)
"""


def dense(values, dtype):
    return Tensor.dense(np.array(values, dtype))


X = view([1, 2, 3], [3], [1])
ADD = single(
    "index_reduce", view([1, 5, 2], [2], [2]), index([1]), view([4], [1], [1]), reduce="add"
)
FIRST, PAST, NEGATIVE = (single("take", X, index(picks)) for picks in ([0, 1], [0, 3], [-1]))
SUM = single("segment_sum", dense([2048] + [1] * 64, "float16"), index([0] * 65), num_segments=1)
COMPLEX = single("take", dense([1 + 2j, complex(-0.0, np.inf)], "complex128"), index([1, 0]))
UNIQUE = Case.single("unique", {"x": dense([4, 2, 4], "int32")}, {})
SPARSE = Case(
    {"d": X, "i": index([2, 0]), "s": index([0, 0])},
    (Node("sparse_segment_reduce", ("d", "i", "s"), "y", {"num_segments": 1}),),
    ("y",),
)
IN_PLACE, FRESH, WIDE = {"in_place": True}, {"fresh_result": True}, {"accumulates_float32": True}
RAISE, SKIP, CLAMP = ({"out_of_range": way} for way in ("raise", "skip", "clamp"))


def saved(case, record=None):
    write_case(replace(case, finding=record), "case.json")
    return "case.json"


def checked(path, target, options):
    ran = cli("check", path, "--target", target, *TargetOptions(**options).flags(), "--json")
    return ran.json["results"][1]["status"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("k.py").write_text(KERNELS)


@pytest.mark.parametrize(
    ("case", "function", "op", "options", "words"),
    [
        (ADD, "index_add", "index_add", IN_PLACE, None),
        (ADD, "graph_adds", None, IN_PLACE, None),
        (ADD, "adds_to_a_copy", "index_add", {}, None),
        (ADD, "adds_to_a_copy", "index_reduce", IN_PLACE, "element 1, is 2.0, expected"),
        (ADD, "adds_as_packed", "index_add", IN_PLACE, "outside a written view"),
        (PAST, "raises", "take", RAISE, None),
        (PAST, "clamps", "take", RAISE, "promised to raise"),
        (PAST, "clamps", "take", CLAMP, None),
        (PAST, "clamps", "take", SKIP, "is 3.0, expected 0.0"),
        (PAST, "skips", "index_select", SKIP, None),
        (NEGATIVE, "raises", "take", RAISE, None),
        (NEGATIVE, "raises", "take", RAISE | {"negative_out_of_range": True}, "promised to raise"),
        (FIRST, "raises", "take", FRESH, None),
        (FIRST, "slices", "take", {}, None),
        (FIRST, "slices", "take", FRESH, "is a view"),
        (FIRST, "strided", "take", FRESH, "strides"),
        (SUM, "narrow_sum", "segment_sum", {}, None),
        (SUM, "narrow_sum", "segment_sum", WIDE, "is 2048.0"),
        (SUM, "wide_sum", "segment_sum", WIDE, None),
        (COMPLEX, "raises", "take", {}, None),
        (COMPLEX, "conjugates", "take", {}, "element 0"),
        (UNIQUE, "distinct", "unique", {}, None),
        (UNIQUE, "two_of_three", "unique", {}, "returned 2 results"),
        (SPARSE, "weighs", "sparse_segment_sum", {}, None),
    ],
)
def test_a_script_fails_exactly_where_check_does(case, function, op, options, words):
    target = f"k.py:{function}"
    path = saved(case, Record(target, op=op, options=options))
    export_file(path, "numpy", Path("r.py"))
    assert checked(saved(case), target, options | {"op": op}) == ("fail" if words else "pass")
    if words is None:
        runpy.run_path("r.py")
    else:
        with pytest.raises(AssertionError, match=words):
            runpy.run_path("r.py")


@pytest.mark.parametrize(
    ("case", "options"),
    [
        (ADD, IN_PLACE),
        (NEGATIVE, RAISE),
        (PAST, CLAMP),
        (FIRST, FRESH),
        (UNIQUE, {}),
        (COMPLEX, {}),
    ],
)
def test_a_torch_script_keeps_the_promises(case, options):
    need("torch")
    export_file(saved(case), "torch", Path("r.py"), "torch", promises=options)
    if options == CLAMP:
        with pytest.raises(IndexError):
            runpy.run_path("r.py")
    else:
        runpy.run_path("r.py")
    assert ("index_add_(" in Path("r.py").read_text()) == (options == IN_PLACE)


@pytest.mark.slow
def test_an_inductor_script_fails_exactly_where_check_does():
    """Compiled, `index_select` has taken a -1 that it refuses eagerly."""
    need("torch")
    flags = ("--target", "inductor", "--out-of-range", "raise", "--json")
    done = cli("export", saved(NEGATIVE), "--to", "pytest", "--out", "r.py", *flags).json
    assert done["fails"] == (checked("case.json", "inductor", RAISE) == "fail")
    assert not done["fails"] or "promised to raise" in done["notes"][-1]


def test_other_forms_say_what_is_promised():
    export_file(saved(PAST), "bin", Path("raise"), promises=RAISE)
    manifest = json.loads(Path("raise/manifest.json").read_text())
    assert ("index 3 is out of range" in manifest["raises"], manifest["outputs"]) == (True, [])
    export_file(saved(ADD), "bin", Path("place"), promises=IN_PLACE)
    manifest = json.loads(Path("place/manifest.json").read_text())
    assert manifest["outputs"][0]["in_place"] == manifest["inputs"][0]["name"]
    done = export_file(saved(PAST, Record("exec:k", options=CLAMP)), "numpy", Path("r.py"))
    assert "NumPy does not make the same promises" in done.notes[0]
    with pytest.raises(NotImplementedError, match="call your kernel here"):
        runpy.run_path("r.py")


@pytest.mark.parametrize(("options", "fails"), [(RAISE, False), (CLAMP, True)])
def test_an_onnx_model_is_rerun_under_the_promise(options, fails):
    need("onnxruntime")
    done = export_file(saved(PAST), "onnx", Path("m"), "onnxruntime", rerun=True, promises=options)
    assert done.fails == fails


@pytest.mark.parametrize(
    ("record", "words"),
    [
        (Record("k.py:f", options={"out_of_range": ["x"]}), "use one of raise, skip, clamp"),
        (Record("k.py:f", op="index_copy"), "use --op index_reduce"),
        (Record("k.py:f", op="take"), "is not one take"),
    ],
)
def test_a_record_that_does_not_fit_is_refused(record, words):
    ran = cli("export", saved(ADD, record), "--to", "numpy", "--out", "r.py")
    assert (ran.status, words in ran.err) == (2, True)


def test_a_finding_of_a_users_op_needs_no_strideproof(request):
    request.addfinalizer(lambda: OPS.pop("kv_write", None))
    own, target = ("--op", f"{KV_WRITE}:kv_write"), ("--target", f"{KV_WRITE}:kernel")
    ran = cli(
        "fuzz",
        *own,
        *target,
        "--in-place",
        "--cases",
        60,
        "--seed",
        1,
        "--jobs",
        1,
        "--out",
        "c",
        "--json",
    )
    path = ran.json["findings"][0]["path"]
    without = "import sys, runpy; sys.modules['strideproof'] = None; "
    for form, code in (
        ("numpy", "runpy.run_path('r.py')"),
        ("pytest", "[f() for k, f in runpy.run_path('r.py').items() if k.startswith('test_')]"),
    ):
        assert cli("export", path, *own, "--to", form, "--out", "r.py", "--no-rerun").err == ""
        ran = subprocess.run([sys.executable, "-c", without + code], capture_output=True, text=True)
        assert "AssertionError: mismatch" in ran.stderr.splitlines()[-1]
    for form in ("torch", "bin", "ttk"):
        assert cli("export", path, *own, "--to", form, "--out", form, "--no-rerun").status == 0
        assert os.path.exists(form)
