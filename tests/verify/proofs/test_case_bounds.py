"""`prove --case`."""

from collections import Counter
from dataclasses import replace
from importlib.resources import files

import pytest

from strideproof.models import catalog
from strideproof.models.ir.case import Case
from strideproof.models.ir.casefile import read_case, write_case
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.tensor import Tensor
from strideproof.models.kernels.aligned import routines
from strideproof.models.kernels.indirect import simd, simd_gather, simt, sk
from strideproof.models.kernels.simt import (
    fixed_point,
    gather_elements,
    index,
    index_places,
    scatter_elements,
    segment_sum,
    sorted_put,
    tiles,
)
from strideproof.models.kernels.tile import paged, take
from strideproof.strategies.aimed.gather_graphs import gather_graph
from strideproof.strategies.choose import Seeded
from strideproof.strategies.domain import Domain
from strideproof.verify.proofs.engine import prove
from strideproof.verify.proofs.theorem import Mutation
from strideproof.verify.proofs.theorems.case_bounds import case_theorems
from support.cli import cli

CORPUS = files("strideproof.corpus")


def statuses(ran):
    return {result["name"]: result["status"] for result in ran.json["results"]}


def test_the_plans_of_generated_graphs_are_in_bounds():
    proved = Counter()
    for seed in range(25):
        for theorem in case_theorems(gather_graph(Seeded(seed), Domain()))[0]:
            outcome = prove(theorem)
            assert outcome.status == "proved", (seed, outcome)
            proved[theorem.name] += 1
    assert min(proved[name] for name in ("simd", "simt", "sk")) >= 5


@pytest.mark.parametrize("fault", ["raw_negative_index", "simt_side_load_at_output"])
def test_a_fault_is_refuted_with_a_case_that_fails(fault, tmp_path):
    path = CORPUS / "faults" / f"{fault}.json"
    assert cli("prove", "--case", path).status == 0
    ran = cli("prove", "--case", path, "--fault", fault, "--out", tmp_path, "--json")
    saved = [result["case"] for result in ran.json["results"] if result["status"] == "refuted"]
    assert ran.status == 1
    assert saved
    for one in saved:
        assert (
            cli("check", one, "--target", read_case(one).finding.target, "--fault", fault).status
            == 1
        )


def test_three_billion_elements_are_not_allocated(tmp_path):
    inputs = {
        "x": Tensor.filled("float32", (1_100_000_000, 3), Fill(0, 0, 1)),
        "index": Tensor.filled("int32", (1_100_000_000, 3), Fill(0, 0, 3)),
    }
    path = tmp_path / "huge.json"
    write_case(Case.single("gather_elements", inputs, {"axis": 1}), path)
    ran = cli("prove", "--case", path, "--json")
    assert (ran.status, statuses(ran)["simt"]) == (0, "proved")
    ran = cli("prove", "--case", path, "--fault", "S1", "--json")
    assert (ran.status, statuses(ran)["simt"]) == (1, "refuted")


def test_a_case_that_no_kernel_takes_is_not_called_proved(tmp_path):
    path = tmp_path / "case.json"
    inputs = {
        "x": Tensor.filled("int8", (1,) * 9, Fill(0, 0, 1)),
        "index": Tensor.filled("int8", (1,), Fill(0, 0, 1)),
    }
    write_case(Case.single("index", inputs, {"axes": [0]}), path)
    ran = cli("prove", "--case", path, "--json")
    assert (ran.status, ran.json["results"], len(ran.json["declined"])) == (3, [], 1)
    write_case(Case.single("nonzero", {"x": inputs["x"]}, {}), path)
    assert cli("prove", "--case", path).status == 2


def one_node(op, attrs, **shapes):
    """The operands whose names begin with `i` are indices."""
    inputs = {
        name: Tensor.filled("int32" if name[0] == "i" else "float32", shape, Fill(0, 0, 1))
        for name, shape in shapes.items()
    }
    return Case.single(op, inputs, attrs)


GATHER = one_node("gather_elements", {"axis": 1}, x=(3, 8), i=(3, 8))
GAPPED = one_node("gather_elements", {"axis": 1}, x=(3, 5, 8), i=(3, 2, 3))
SPACED = replace(
    GATHER, inputs={**GATHER.inputs, "x": Tensor("float32", (3, 8), (16, 2), 0, Fill(0, 0, 1))}
)
SCATTER = one_node("scatter_elements", {"axis": 0}, x=(3, 4), i=(2, 4), u=(2, 4))
PICK = one_node("index", {"axes": [0, 1]}, x=(3, 4), i=(5,), i2=(5,))
APART = one_node("index", {"axes": [0, 2]}, x=(3, 2, 4), i=(5,), i2=(5,))
PUT = one_node("index_put", {"axes": [0], "accumulate": True}, x=(3, 4), v=(5, 4), i=(5,))
SUM = one_node("segment_sum", {"num_segments": 3}, data=(5, 8), ids=(5,))
TAKE = one_node("take", {"axis": 0}, x=(3, 8), i=(4,))
PAGED = one_node("paged_gather", {"block_size": 2, "cols": 8}, c=(6, 8), i=(4,), i2=(2,))
SUMMED = one_node("reduce_sum", {"axes": [0]}, x=(3, 8))
# Each kernel, a case for it, and a slip in the kernel's own code, outside the shared formulas.
SLIPS = [
    ("simd", GATHER, simd_gather.dense, "x.load(lanes, elements)", "x.load(lanes, elements + 1)"),
    ("simd", SPACED, simd_gather.strided, "base, value,", "base, value + 9,"),
    ("simd", GATHER, simd.run, "sizes[axis:], row_major(sizes)", "sizes[axis:], [9, 1]"),
    ("simd_gather_api", GATHER, simd_gather.gather_api, "elements *", "2 * elements *"),
    ("simt", GATHER, simt._threads, "x.strides[axis], bits", "x.strides[0], bits"),
    ("sk", GATHER, sk._gather, "start[:, None] + copied", "start[:, None] + copied + 1"),
    ("sk", GATHER, sk._gather, "found.astype", "(found * 99).astype"),
    (
        "gather_elements/dense",
        GATHER,
        gather_elements._gather,
        "value, extent",
        "value, extent + 1",
    ),
    (
        "gather_elements/strided",
        GAPPED,
        gather_elements._gather,
        "at, index_strides",
        "at, x_strides",
    ),
    (
        "scatter_elements/none",
        SCATTER,
        scatter_elements._scatter,
        "axis, value,",
        "axis, value + 1,",
    ),
    ("scatter_elements/none", SCATTER, tiles.copy_through_ub, "(lanes, item,", "(lanes, item + 1,"),
    ("index/pair", PICK, index_places.dense_plan, "(shape[1], 1)", "(shape[1], 2)"),
    ("index/separated", APART, index_places.dense_plan, "[slot] * count", "[slot + 1] * count"),
    ("index/strided_all", PICK, index_places.strided_plan, "slots, base,", "slots, own,"),
    ("index_put/adjacent", PUT, index._addresses, "values, extents,", "values, [1],"),
    (
        "index_put/sorted",
        PUT,
        sorted_put.sorted_put,
        "key[:, None] + in_y",
        "key[:, None] + in_y + 1",
    ),
    ("index_put/sorted", PUT, sorted_put.sorted_put, "position - 1, 0", "position - 1, -1"),
    ("segment_sum/plain", SUM, segment_sum._plain, "segments.count)", "segments.count + 1)"),
    ("segment_sum/tile_sort", SUM, segment_sum._tile_sort, "segment, width, t", "segment, 9, t"),
    (
        "segment_sum/replicas",
        SUM,
        segment_sum._replicas,
        "replica, segment,",
        "replica, 99 * segment,",
    ),
    ("segment_sum/fixed_point", SUM, fixed_point.fixed_point, "item // width", "item"),
    ("tile_gather/layout", TAKE, take._Kernel.gather, "axis, picked", "axis, picked + 1"),
    ("tile_gather/legacy", TAKE, take._Kernel.gather, "origin + col", "origin + col - 1"),
    (
        "paged_ub/layout",
        PAGED,
        paged._Cache.rows,
        "table_slot(token, size)",
        "table_slot(token, 1)",
    ),
    ("paged_l1/legacy", PAGED, paged.into_l1, "origin + col)", "origin + col + 1)"),
    ("alignment/aligned", SUMMED, routines._Routines._load, "vertex.strides)", "(9, 1))"),
]


@pytest.mark.parametrize(("name", "case", "function", "old", "new"), SLIPS)
def test_a_slip_in_a_kernel_changes_its_verdict(name, case, function, old, new):
    (theorem,) = (one for one in case_theorems(case)[0] if one.name == name)
    assert prove(theorem).status == "proved"
    with Mutation(function, old, new).planted():
        outcome = prove(theorem)
    assert (outcome.status, outcome.case is not None) == ("refuted", True), outcome


def test_every_kernel_has_a_slip():
    for kernel in catalog.KERNELS:
        names = {name for name, case, *_ in SLIPS if kernel.wants(case)}
        runs = (
            run
            for _, case, *_ in SLIPS
            if kernel.wants(case)
            for run in kernel.run(case, frozenset())
        )
        assert any(run.variant.removesuffix(" template") in names for run in runs), kernel.name
