"""The oracle against PyTorch and ONNX Runtime, which share no code with it or with each other."""

from collections import Counter
from contextlib import closing
from dataclasses import replace
from importlib.metadata import version
from itertools import islice

import numpy as np
import pytest

from strideproof.models.ir.errors import InputError
from strideproof.models.ir.ops import OPS
from strideproof.strategies import stream
from strideproof.strategies.choose import Seeded
from strideproof.strategies.domain import EVERYTHING
from strideproof.strategies.draw import one_op
from strideproof.verify.check import NOTHING_TO_COMPARE, judge
from strideproof.verify.emit import torch_source
from strideproof.verify.findings import corpus
from strideproof.verify.replay import shipped_corpus
from strideproof.verify.targets.abilities import FRAMEWORKS, Abilities
from strideproof.verify.targets.protocol import TargetSpec
from strideproof.verify.targets.resolve import open_target
from support.cases import graph, index, node, single, tensor, view
from support.extras import need
from support.framework_bugs import meets_a_known_bug

SMALL = replace(
    EVERYTHING, max_elements=200, batch_dims=True, reduces=("none", "add", "mul", "max", "min")
)


@pytest.fixture(scope="module")
def targets():
    for module in ("torch", "onnx"):
        need(module)
    with (
        closing(open_target(TargetSpec("torch"), searching=True)) as torch,
        closing(open_target(TargetSpec("onnxruntime"), searching=True)) as onnxruntime,
    ):
        yield {"torch": torch, "onnxruntime": onnxruntime}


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


def test_the_oracle_agrees_on_graphs(targets):
    drawn = stream.cases(stream.Source(1, SMALL, audience="graphs", engine="random"))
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
    monkeypatch.setitem(
        FRAMEWORKS, "torch", Abilities(packages=("not_installed_anywhere",), extra="torch")
    )
    with pytest.raises(InputError, match=r"pip install .*\[torch\]"):
        open_target(TargetSpec("torch"))
