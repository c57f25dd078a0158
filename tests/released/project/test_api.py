"""A user's tests, on the Python API and the strategies."""

import dataclasses

import kernel
import numpy as np
import pytest
import theorems
from hypothesis import given, settings

from strideproof import (
    Case,
    Domain,
    Failure,
    Fill,
    InputError,
    Machine,
    Node,
    Tensor,
    fuzz,
    read_case,
    strategies,
    write_case,
)
from strideproof.proofs import prove
from strideproof.verify.campaign.folder import load

few = settings(max_examples=5, derandomize=True, database=None, deadline=None)
INT32 = Domain(dtypes=["int32"], index_dtypes=["int64"])


def test_a_case_is_built_written_and_read(tmp_path):
    x = Tensor("float32", (2, 3), (4, 1), 1, Fill(7, -4, 4))
    index = Tensor.dense(np.array([2, -1]))
    node = Node("take", ("x", "i"), "y", {"axis": 1})
    case = Case({"x": x, "i": index}, (node,), ("y",), Machine(cores=2), title="by hand")
    assert node == Node(op="take", args=("x", "i"), out="y", attrs={"axis": 1})
    assert (node.out, node.args, node.index_args) == ("y", ("x", "i"), ("i",))
    assert (node.family, dict(node.attrs)) == ("indexed", {"axis": 1})
    assert dataclasses.replace(node, out="z").out == "z"
    assert (case.types["y"].dtype, case.types["y"].shape) == ("float32", (2, 2))
    write_case(case, tmp_path / "case.json")
    again = read_case(tmp_path / "case.json")
    assert (again.digest(), again.title, again.machine.cores) == (case.digest(), "by hand", 2)
    np.testing.assert_array_equal(again.inputs["x"].view(), x.view())
    with pytest.raises(InputError, match="unknown op"):
        Case({"x": x}, (Node("tkae", ("x", "x"), "y"),), ("y",))


def test_a_closure_passes():
    def take(x, index, axis):
        return kernel.take(x, index, axis)

    passed = fuzz(take, "take", cases=30, dtypes=["float32", "float16"], negative_indices=False)
    assert passed.cases == 30 >= passed.distinct and passed.seconds > 0 and not passed.declines


def test_a_failure_has_its_repro():
    with pytest.raises(Failure) as raised:
        fuzz(kernel.take, op="take", seed=1, timeout=60, max_elements=500)
    case = raised.value.case
    assert case.inputs[case.only_node.args[1]].view().min() < 0
    assert case.finding.kind == "mismatch"


def test_a_graph_function_reads_its_case_both_ways():
    def graph(case, inputs):
        node = case["nodes"][0]
        assert node["op"] == case.nodes[0].op == "take" and node["out"] == case["outputs"][0]
        assert node["out"] == case.nodes[0].out and node["out"] in case.types
        return {node["out"]: kernel.mended(*map(inputs.get, node["args"]), node["axis"])}

    assert fuzz(graph, cases=20, ops=["take"], graphs=False).cases == 20


def test_a_graph_function_meets_only_the_ops_and_dtypes_that_it_knows():
    ops = """gather_elements take paged_gather scatter_elements index index_put segment_sum abs neg
        relu exp sqrt rsqrt add sub mul div minimum maximum eq ne lt le gt ge where cast broadcast
        transpose concat reduce_sum reduce_mean reduce_max reduce_min reduce_prod""".split()  # noqa: SIM905

    def graph(case, inputs):
        assert {node.op for node in case.nodes} <= set(ops)
        assert not [one for one in case.types.values() if one.dtype.startswith(("co", "float8"))]
        raise NotImplementedError("only looked at")

    with pytest.raises(AssertionError, match="declined: only looked at"):
        fuzz(graph, cases=8, max_elements=500)


def test_a_folder_is_read_as_data():
    campaign = load("finished")
    assert (campaign.state.settings.seed, campaign.state.tally.cases >= 60) == (1, True)
    found = {(one.case.finding.target, one.status) for one in campaign.findings}
    assert {("kernel.py:take", "known"), ("kernel.py:take_bytes", "new")} <= found
    assert all(one.path.is_file() and campaign.hits(one) for one in campaign.findings)


@few
@given(strategies.cases("take", domain=INT32))
def test_drawn_cases(case):
    x, index = (case.inputs[name].view() for name in case.only_node.args)
    axis = case.only_node.attrs["axis"]
    assert (x.dtype, index.dtype) == (np.int32, np.int64)
    assert np.take(x, index, axis).shape == case.types[case.outputs[0]].shape


@few
@given(
    strategies.gather_graphs(),
    strategies.fused_graphs(),
    strategies.neighbours(read_case("cases/sums.json")),
)
def test_drawn_graphs(gather, fused, neighbour):
    assert "gather_elements" in [node.op for node in gather.nodes]
    assert "indexed" in [node.family for node in fused.nodes]
    assert "gather_elements" in [node.op for node in neighbour.nodes]


def own_generator(choose, domain):
    return choose.integer(1, 3), choose.pick(domain.dtypes), choose.chance(0.5)


@few
@given(
    strategies.tensors("float16", (2, 3), use="sum", terms=4),
    strategies.index_tensors(5, shape=(4,)),
    strategies.shapes(),
    strategies.strided_layouts((2, 3)),
    strategies.small_machines(),
    strategies.from_generator(own_generator, domain=INT32),
)
def test_drawn_parts(tensor, index, shape, layout, machine, own):
    assert (tensor.dtype, tensor.view().shape) == ("float16", (2, 3))
    assert all(-5 <= int(value) < 5 for value in index.view())
    assert all(size >= 0 for size in shape)
    assert (layout.shape, len(layout.strides), layout.offset >= 0) == ((2, 3), 2, True)
    assert isinstance(machine, Machine) and own[0] in (1, 2, 3) and own[1] == "int32"


def test_theorems():
    assert prove(theorems.wrapping_agrees).status == "proved"
    refuted = prove(theorems.int32_is_enough)
    assert refuted.status == "refuted" and refuted.counterexample["address"] >= 2**31
