"""`strideproof init`, the bugs planted in what it writes, and huge tensors."""

import runpy
from math import prod

import numpy as np
import pytest

from strideproof import native
from strideproof.models.ir.case import Case
from strideproof.models.ir.casefile import read_case
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.tensor import Tensor
from support.cli import cli
from support.native import BUGS, finding, site_of, starter

ONE_BUILD = ("--dtypes", "float32", "--index-dtypes", "int32", "--seed", 1, "--json")


def fuzz(folder, *words):
    config = folder / "strideproof.toml"
    return cli("fuzz", "--config", config, "--out", folder / "out", *ONE_BUILD, *words)


def gather_case(x_shape, index_shape, axis, dtype="float32", fill=(0, 100)):
    x = Tensor.filled(dtype, x_shape, native.Fill(1, *fill))
    index = Tensor.filled("int32", index_shape, native.Fill(2, -x_shape[axis], x_shape[axis]))
    return Case.single("gather_elements", {"x": x, "index": index}, {"axis": axis})


@pytest.fixture(scope="module")
def gather(tmp_path_factory):
    return starter(tmp_path_factory.mktemp("gather"), "gather_elements")[0]


@pytest.mark.parametrize("op", ["gather_elements", "scatter_elements", "segment_sum"])
def test_a_starter_passes_a_campaign(tmp_path, op):
    assert cli("init", tmp_path / "my kernel", "--op", op).status == 0
    ran = fuzz(tmp_path / "my kernel", "--cases", 150, "--max-elements", 3000)
    assert (ran.status, ran.json["cases"]) == (0, 150), ran.out


@pytest.mark.parametrize(
    ("words", "removed"),
    [
        (("--dialect", "vector"), "rowQueue.EnQue(row);"),
        (("--chip", "ascend910b"), "PipeBarrier<PIPE_V>();  // the next tile"),
        (("--dialect", "register"), "rowQueue.EnQue(row);"),
    ],
)
@pytest.mark.slow
def test_a_simd_starter_passes_a_campaign_and_needs_its_synchronisation(tmp_path, words, removed):
    assert cli("init", tmp_path, *words).status == 0
    ran = fuzz(tmp_path, "--cases", 100, "--max-elements", 3000)
    assert (ran.status, ran.json["cases"]) == (0, 100), ran.out
    source = tmp_path / "gather.cpp"
    source.write_text(source.read_text().replace(removed, "//"))
    x, index = np.zeros((4, 3), np.float32), np.zeros((4, 2), np.int32)
    target = runpy.run_path(str(tmp_path / "target.py"))["target"]
    assert finding(target, x, index, 1).kind == "sync"


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (("--chip", "ascend910b", "--dialect", "register"), "use the dialect vector"),
        (("--op", "segment_sum", "--dialect", "vector"), "use the op gather_elements"),
        (("--dialect", "vectors"), "vector"),
        (("--chip", "950"), "ascend950"),
    ],
)
def test_init_names_the_starters_that_there_are(tmp_path, words, advice):
    ran = cli("init", tmp_path, *words)
    assert (ran.status, list(tmp_path.iterdir())) == (2, [])
    assert advice in ran.err


def test_init_replaces_nothing(tmp_path):
    (tmp_path / "target.py").write_text("mine")
    ran = cli("init", tmp_path)
    assert (ran.status, [path.name for path in tmp_path.iterdir()]) == (2, ["target.py"])
    assert "segment_sum" in cli("init", tmp_path / "new", "--op", "segmentsum").err


@pytest.mark.parametrize("name", [name for name in BUGS if name != "32-bit overflow"])
def test_a_campaign_gives_the_kind_and_line_of_a_planted_bug(tmp_path, name):
    bug = BUGS[name]
    _, source = starter(tmp_path, bug.op, bug.old, bug.new)
    ran = fuzz(tmp_path, "--cases", 3000, "--stop-after", 1, "--max-elements", 3000)
    record = read_case(ran.json["findings"][0]["path"]).finding
    assert (record.kind, record.site) == (bug.kind, site_of(source, bug.blamed)), record.message


def test_a_missing_syncall_before_plain_stores_is_a_race(tmp_path):
    target, source = starter(tmp_path, "scatter_elements", "SyncAll();", "")
    x = np.zeros(512, np.float32)
    found = finding(target, x, np.array([300]), np.ones(1, np.float32), 0, "none")
    assert found.kind == "race"
    assert site_of(source, "y[to] = ") in found.message
    assert site_of(source, "DataCopyPad(to[") in found.message


@pytest.mark.parametrize(
    ("width", "kind"), [("int32_t", "out_of_bounds"), ("uint32_t", "mismatch")]
)
def test_a_32_bit_offset_fails_on_a_boundary_case(tmp_path, width, kind):
    bug = BUGS["32-bit overflow"]
    target, source = starter(tmp_path, bug.op, bug.old, f"{width} offset = 0")
    assert native.check_huge(target, gather_case((4, 1000), (4, 64), 1)).compared == 256
    (case,) = (one for one in native.boundary_cases() if one.title == "offsets into x pass 2^32")
    found = finding(native.check_huge, target, case)
    assert (found.kind, found.site) == (kind, site_of(source, bug.blamed))


@pytest.mark.parametrize(
    ("dtype", "fill"),
    [
        ("float32", (-4, 4)),
        ("int32", (-(2**31), 2**31)),
        ("float16", (-1e-4, 1e-4)),
        ("bfloat16", (-1e30, 1e30)),
    ],
)
def test_a_huge_input_has_the_values_of_its_fill(gather, dtype, fill):
    case = gather_case((8, 2**30), (8, 200), 1, dtype, fill)
    assert native.check_huge(gather, case) == native.Checked(1600, 1600)


def test_the_provers_shapes_and_the_fixed_boundaries_run_on_a_kernel(gather):
    solved = native.solver_cases()
    assert any(case.types["y"].shape == (2, 2354697) for case in solved)
    cases = [case for case in solved + native.boundary_cases() if prod(case.types["y"].shape) < 1e4]
    assert len(cases) > 10
    for case in cases:
        assert native.check_huge(gather, case).compared == prod(case.types["y"].shape)


def test_a_huge_output_is_sampled(gather):
    checked = native.check_huge(gather, gather_case((3, 5), (3, 2**25), 1))
    assert checked.elements == 3 * 2**25
    assert checked.compared == pytest.approx(4 * checked.elements / (56 * 128), abs=4)


def test_a_sample_that_misses_the_end_of_the_output_is_no_pass(tmp_path):
    target, _ = starter(tmp_path, "gather_elements", "items = t.items", "items = t.items / 2")
    with pytest.raises(NotImplementedError, match="output's end"):
        native.check_huge(target, gather_case((3, 5), (3, 2**24), 1))


def test_a_copy_of_a_huge_input_is_declined_and_not_blamed(gather):
    case = gather_case((2, 2**22), (2, 3), 1)
    with pytest.raises(NotImplementedError, match="copy"):
        native.check_huge(lambda x, index, axis: gather(x.copy(), index, axis), case)
    with pytest.raises(InputError, match="one node"):
        native.check_huge(gather, Case.single("abs", {"x": case.inputs["x"]}, {}))
