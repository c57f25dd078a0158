from importlib.resources import files
from itertools import islice

import numpy as np
import pytest

from strideproof.models.ir.case import Case, Node
from strideproof.models.ir.casefile import read_case
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.ops import INDEXED_OPS
from strideproof.models.ir.tensor import Tensor
from strideproof.strategies import stream
from strideproof.strategies.choose import Seeded
from strideproof.strategies.domain import EVERYTHING, Domain
from strideproof.strategies.draw.refill import refill
from strideproof.strategies.graphs.general import general_graph
from strideproof.strategies.mutate import neighbours
from strideproof.strategies.traits import has_duplicates
from strideproof.verify import oracle
from support.domains import DOMAINS

EMBEDDING = Case.single(
    "take",
    {"x": Tensor.filled("float32", (50, 16), Fill(0, -1, 1)), "i": Tensor.dense(np.arange(8))},
    {"axis": 0},
)


def test_neighbours_of_graphs_around_any_op_stay_valid():
    domain = Domain(ops=INDEXED_OPS, max_elements=400)
    for seed in range(150):
        case = general_graph(Seeded(seed), domain)
        for near in islice(neighbours(case, domain, seed), 3):
            assert oracle.evaluate(near) and domain.admits(near)


def test_neighbours_have_strides_duplicates_tails_and_other_dtypes():
    near = list(islice(neighbours(EMBEDDING, EVERYTHING, 0), 300))
    assert all(case.nodes == EMBEDDING.nodes for case in near)
    assert len({case.digest() for case in near}) > 260
    assert any(not case.inputs["x"].is_row_major for case in near)
    assert any(not case.inputs["i"].is_row_major for case in near)
    assert any(has_duplicates(case, case.nodes[0]) for case in near)
    assert {15, 17} <= {case.inputs["x"].shape[1] for case in near}
    assert len({case.inputs["x"].dtype for case in near}) > 3


@pytest.mark.parametrize("name", DOMAINS)
def test_neighbours_of_any_case_are_valid_and_inside_the_domain(name):
    source = stream.Source(9, audience="graphs", engine="random")
    for seed, parent in enumerate(islice(stream.cases(source), 0, 60, 3)):
        for case in islice(neighbours(parent, DOMAINS[name], seed), 2):
            assert DOMAINS[name].objection(case) is None
            oracle.evaluate(case)  # raises on an index out of range


@pytest.mark.parametrize("length", [8, 50])
def test_a_computed_index_stays_in_range(length):
    halves = {"i": np.arange(length) * 9, "k": 49 - np.arange(length) * 9}  # only sums are valid
    inputs = {**EMBEDDING.inputs, **{name: Tensor.dense(one) for name, one in halves.items()}}
    nodes = (Node("add", ("i", "k"), "j"), Node("take", ("x", "j"), "y"))
    near = list(islice(neighbours(Case(inputs, nodes, ("y",)), EVERYTHING, 0), 60))
    assert len({oracle.evaluate(case)["y"].value.shape for case in near}) > 3


def test_a_shared_index_is_redrawn_for_the_shorter_axis():
    inputs = {**EMBEDDING.inputs, "i": Tensor.dense(np.zeros(8, np.int64))}
    nodes = (
        Node("cast", ("i",), "j", {"dtype": "uint8"}),
        Node("take", ("x", "j"), "rows", {"axis": 0}),
        Node("take", ("x", "i"), "columns", {"axis": 1}),
    )
    fills = [
        refill(Seeded(n), EVERYTHING, Case(inputs, nodes, ("rows", "columns"))) for n in range(30)
    ]
    assert {int(at) for case in fills for at in case.inputs["i"].view()} == set(range(16))


def test_full_size_graphs_are_cut_down_and_keep_their_ops():
    for path in sorted(files("strideproof.corpus").joinpath("seed").glob("*.json")):
        parent = read_case(path)
        for case in islice(neighbours(parent, EVERYTHING, 0), 3):
            assert [node.op for node in case.nodes] == [node.op for node in parent.nodes]
            assert case.elements < 1 << 24, path.name
