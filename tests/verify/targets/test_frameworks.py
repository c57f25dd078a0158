"""The oracle against PyTorch and ONNX Runtime, which share no code with it or with each other."""

from collections import Counter
from contextlib import closing
from dataclasses import replace
from importlib.metadata import version
from itertools import islice, pairwise

import numpy as np
import pytest

from strideproof.models.ir.casefile import read_case
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.ops import INDEXED_OPS, OPS
from strideproof.models.ir.outcome import Declined
from strideproof.strategies import stream
from strideproof.strategies.choose import Seeded
from strideproof.strategies.domain import EVERYTHING
from strideproof.strategies.draw import one_op
from strideproof.strategies.draw.refill import refill
from strideproof.strategies.graphs.general import general_graph
from strideproof.verify.check import NOTHING_TO_COMPARE, judge
from strideproof.verify.emit import torch_source
from strideproof.verify.findings import corpus
from strideproof.verify.findings.grouping import Causes
from strideproof.verify.findings.screen import Allowances, FailureCounts, Screen
from strideproof.verify.findings.subject import Subject
from strideproof.verify.replay import shipped_corpus
from strideproof.verify.targets import pytorch
from strideproof.verify.targets.abilities import FRAMEWORKS
from strideproof.verify.targets.protocol import TargetSpec
from strideproof.verify.targets.resolve import open_target
from support.cases import graph, index, node, single, tensor, view
from support.extras import need
from support.framework_bugs import meets_a_known_bug, opened_frameworks

SMALL = replace(
    EVERYTHING, max_elements=200, batch_dims=True, reduces=("none", "add", "mul", "max", "min")
)
EVERY_OP = replace(SMALL, ops=INDEXED_OPS)


@pytest.fixture(scope="module")
def targets():
    with opened_frameworks() as opened:
        yield opened


def agreements(targets, cases):
    passes = Counter()
    for verdict in judge(cases, list(targets.values())):
        assert verdict.oracle.status == "pass" or verdict.oracle.reason == NOTHING_TO_COMPARE
        for result in verdict.results:
            passes[result.target] += result.status == "pass"
            if result.status == "fail":
                assert meets_a_known_bug(result.target, verdict.case), (result, verdict.case)
    return passes


@pytest.mark.parametrize("op", [name for name, op in OPS.items() if op.family != "indexed"])
def test_the_oracle_agrees_on_each_op_without_an_index(targets, op, count=24):
    passes = agreements(targets, [one_op.single(Seeded(op, n), SMALL, op) for n in range(count)])
    assert min(passes.values()) >= count // 4


@pytest.mark.parametrize("domain", [SMALL, EVERY_OP], ids=["default ops", "every op"])
def test_the_oracle_agrees_on_graphs(targets, domain):
    drawn = stream.cases(stream.Source(1, domain, audience="graphs", engine="random"))
    assert min(agreements(targets, list(islice(drawn, 300))).values()) >= 100


@pytest.mark.parametrize(
    ("case", "by_torch", "by_onnxruntime"),
    [
        (single("reduce_prod", tensor([], "bool"), axes=[0]), "", ""),
        (single("reduce_sum", tensor([], "bool"), axes=[0]), "", ""),
        (single("reduce_sum", tensor([[1, 2]]), axes=[]), "", ""),
        (single("reduce_sum", tensor([2**31 - 1, 1], "int32"), axes=[0]), "", "overflows"),
        (single("reduce_sum", tensor([2**31 - 9, 1], "int32"), axes=[0]), "", ""),
        (single("neg", tensor([1], "uint16")), "not implemented", "does not define Neg"),
        (single("segment_sum", tensor([1], "float16"), index([0]), num_segments=1), "", "Float16"),
        (single("take", tensor([1, 2, 3]), index([1, 0, 1], "uint8")), "", ""),
        (single("take", view([1, 2], [2, 1], [-1, 1], 1, "uint16"), index([[0]]), axis=0), "", ""),
        (
            single("scatter_nd", tensor([[1, 2]]), index([[-1, 1]]), tensor([3]), reduce="mul"),
            "",
            "",
        ),
        (
            single("segment_reduce", tensor([1, 2]), index([0, 0]), num_segments=2, reduce="mean"),
            "",
            "",
        ),
        (single("index", tensor(np.ones((2, 3, 4))), index(1), index([0, 1]), axes=[0, 2]), "", ""),
    ],
)
def test_what_a_framework_does_not_claim_is_adapted_or_declined(
    targets, case, by_torch, by_onnxruntime
):
    (verdict,) = judge([case], list(targets.values()))
    for result, reason in zip(verdict.results, (by_torch, by_onnxruntime), strict=True):
        assert result.status == ("declined" if reason else "pass")
        assert reason in result.reason


def test_the_shipped_bugs_show_in_the_versions_that_have_them(targets):
    """Inductor's cost a compile each and depend on the CPU's width, so `replay` runs those."""
    released = {"torch": "2.13.0", "onnxruntime": "1.32.0"}
    by_chance = ("onnxruntime_scatter_add_race", "onnxruntime_scatter_add_float16")
    found = list(corpus.cases(shipped_corpus() / "frameworks"))
    assert {case.finding.target for _, case in found} == set(FRAMEWORKS)
    for path, case in found:
        for result in judge([case], list(targets.values()))[0].results:
            if result.target != case.finding.target:
                assert result.status != "fail", path.name
            elif version(result.target).startswith(released[result.target]):
                assert result.kind == case.finding.kind or path.stem in by_chance, path.name
                assert meets_a_known_bug(result.target, case) or path.stem in by_chance, path.name


def shipped(name):
    return read_case(shipped_corpus() / "frameworks" / f"{name}.json")


def on(target, cases, **options):
    need("torch")
    with closing(open_target(TargetSpec(target, **options), searching=True)) as opened:
        return [verdict.results[0] for verdict in judge(cases, [opened])]


@pytest.mark.slow
def test_the_strict_checks_tell_inductor_from_eager():
    cases = [shipped("inductor_take_result_strides"), shipped("inductor_take_minus_one")]
    strict = {"fresh_result": True, "out_of_range": "raise"}
    assert [one.status for one in on("torch", cases, **strict)] == ["pass", "pass"]
    if version("torch").startswith("2.13.0"):
        sites = [one.site for one in on("inductor", cases, **strict)]
        assert sites == ["result strides", "no error"]


def test_lines_that_stand_for_an_op_refuse_what_the_op_does():
    ops = ["copy_blocks", "paged_gather", "paged_read", "slot_mapping", "sparse_segment_reduce"]
    domain = replace(SMALL, stray_indices=True, dtypes=("float32", "int64"))
    cases = [one_op.single(Seeded(op, n), domain, op) for op in ops for n in range(40)]
    stray = [one.case for one in judge(cases, []) if one.oracle.kind == "out_of_bounds"]
    assert {case.nodes[0].op for case in stray} == set(ops)
    results = on("torch", cases, out_of_range="raise")
    assert [one.message for one in results if one.status == "fail"] == []


def test_a_wrong_shape_is_one_finding_whatever_op_reads_it(targets):
    if not version("onnxruntime").startswith("1.32.0"):
        return
    source, subject = shipped("onnxruntime_range_into_gather"), Subject(targets["onnxruntime"])
    inputs = {**source.inputs, "side": tensor([1, 2, 3])}
    screen = Screen(Causes({}), FailureCounts(), Allowances())
    for reader in (node("add", "y side", "z"), node("reduce_sum", "y", "z", axes=[0])):
        used = {name: one for name, one in inputs.items() if name != "side" or name in reader.args}
        case = graph(used, *source.nodes, reader)
        result = subject.run(case)
        assert result.status == "fail" and result.site != "shape"
        screen.sift(subject, case, result, 0)
    found = [(one.signature.site, one.case.nodes) for one in screen.new_failures]
    assert found == [("shape", source.nodes)] * 2


def test_graphs_have_a_range_that_onnxruntime_gets_wrong():
    drawn = (general_graph(Seeded(n), EVERY_OP) for n in range(1500))
    assert any(
        one.op == "take"
        and made.op == "arange"
        and one.args[1] == made.out
        and (case.inputs[made.args[0]].view() < 0) != (case.inputs[made.args[1]].view() < 0)
        for case in drawn
        for made, one in pairwise(case.nodes)
    )


@pytest.mark.parametrize("op", [name for name in INDEXED_OPS if OPS[name].sizes])
def test_a_size_that_hangs_on_values_is_not_in_the_compiled_text(op):
    domain = replace(SMALL, min_size=3, negative_indices=False)
    first = one_op.single(Seeded(op), domain, op)
    fills = [refill(Seeded(op, n), domain, first) for n in range(20)]
    assert len({case.types[case.outputs[0]].shape for case in fills}) > 1
    assert len({torch_source.source(case) for case in fills}) == 1


def test_a_later_op_is_told_such_a_size():
    inputs = {"x": tensor([1, 2]), "mask": tensor([1, 0], "bool"), "side": tensor([1, 2, 3])}
    case = graph(inputs, node("masked_select", "x mask", "t"), node("add", "t side", "y"))
    assert "torch._check(t0.shape[0] == 1)" in torch_source.source(case)


def test_a_graph_that_dynamo_cannot_trace_is_declined():
    torch = need("torch")
    branching = "def graph(x0):\n    return (x0 + 1 if x0.sum() > 0 else x0 - 1,)"
    with torch._dynamo.config.patch(
        capture_scalar_outputs=False, capture_dynamic_output_shape_ops=False
    ):
        run = pytorch._Inductor()
        for _ in range(2):
            with pytest.raises(Declined, match="Dynamo cannot trace"):
                run(pytorch.TorchProgram(branching, ("y",), ((),)), [torch.ones(2)])


def test_torch_gets_a_negative_index_in_its_own_layout():
    i = view([-1, 0], [2, 2], [1, 0], dtype="int32")
    inputs = {"x": tensor([[1, 2], [3, 4]]), "i": i}
    gather = node("gather_elements", "x i", "y", axis=0)
    wrapped = torch_source.wrap_indices(graph(inputs, gather))
    assert (wrapped.inputs["i"].strides, wrapped.inputs["i"].source.tolist()) == ((1, 0), [1, 0])
    assert "torch.gather(x0, 0, x1)" in torch_source.source(wrapped)
    also_data = graph(inputs, gather, node("neg", "i", "z"), outputs=["y", "z"])
    assert torch_source.wrap_indices(also_data) is also_data


def test_a_missing_device_or_extra_is_bad_input(monkeypatch):
    need("torch")
    for name, device in (("torch", "cuda:99"), ("onnxruntime", "abacus")):
        with pytest.raises(InputError, match=device):
            open_target(TargetSpec(name, device=device))
    monkeypatch.setattr("strideproof.verify.targets.resolve.find_spec", lambda module: None)
    with pytest.raises(InputError, match=r"pip install .*\[torch\]"):
        open_target(TargetSpec("torch"))
