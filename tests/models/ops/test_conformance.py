"""One test for every op, ours or a user's."""

import runpy
from collections import Counter
from dataclasses import replace
from itertools import islice
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from strideproof.models.ir.casefile import dumps, loads
from strideproof.models.ir.dtypes import bits
from strideproof.models.ir.ops import INDEXED_OPS, OPS, aliases
from strideproof.models.ir.outcome import Run
from strideproof.strategies import mutate, stream
from strideproof.strategies.choose import Seeded
from strideproof.strategies.domain import Domain
from strideproof.strategies.draw import one_op
from strideproof.verify import oracle
from strideproof.verify.check import judge
from strideproof.verify.emit import numpy_source
from strideproof.verify.minimize import minimize
from support.framework_bugs import meets_a_known_bug, opened_frameworks

EXAMPLE = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "ops" / "kv_write.py"))
EVERY_OP = [*INDEXED_OPS, EXAMPLE["kv_write"].name]
NOT_IN_ONNX = {
    "embedding_bag",
    "embedding_grad",
    "run_sum",
    "repeat_interleave",
    "bucketize",
    "kv_write",
}


def drawn(op, count, **narrowed):
    domain = Domain(ops=[op], graphs=False, max_elements=300, batch_dims=True, **narrowed)
    return domain, [one_op.single(Seeded(op, n), domain, op) for n in range(count)]


class Spelled:
    """The op's NumPy spelling, or its plain reference, with a fault if one is given."""

    name = "spelled"

    def __init__(self, fault=lambda case, results: None):
        self._fault = fault

    def run(self, cases):
        for case in cases:
            if OPS[case.nodes[0].op].numpy is None:
                results = [one.value for one in oracle.evaluate(case).values()]
            else:
                scope = {"np": np, "ml_dtypes": ml_dtypes}
                exec(numpy_source.source(case, "graph"), scope)
                with np.errstate(all="ignore"):
                    results = scope["graph"](*(one.view() for one in case.inputs.values()))
            results = [np.array(one, order="C") for one in results]
            self._fault(case, results)
            yield [Run(dict(zip(case.outputs, results, strict=True)))]


@pytest.mark.parametrize("op", EVERY_OP)
@pytest.mark.parametrize(
    "narrowed",
    [{}, {"duplicate_indices": False, "negative_indices": False, "min_size": 2, "max_size": 9}],
    ids=["any", "narrow"],
)
def test_draws_are_valid_and_the_numpy_spelling_agrees(op, narrowed):
    domain, cases = drawn(op, 40, **narrowed)
    cases += islice(stream.cases(stream.Source(0, domain, engine="random")), 20)
    cases += [next(mutate.neighbours(case, domain, 0)) for case in cases[:10]]
    assert [domain.objection(case) for case in cases] == [None] * len(cases)
    verdicts = judge(cases, [Spelled()])
    assert [one for verdict in verdicts for one in verdict.failures] == []
    assert sum(verdict.compared for verdict in verdicts) > len(cases) * 0.9
    assert [dumps(loads(dumps(case))) for case in cases[:10]] == list(map(dumps, cases[:10]))


@pytest.fixture(scope="module")
def frameworks():
    with opened_frameworks() as opened:
        yield list(opened.values())


@pytest.mark.parametrize("op", INDEXED_OPS)
def test_the_frameworks_agree(frameworks, op):
    passes = Counter()
    for verdict in judge(drawn(op, 60)[1], frameworks):
        for result in verdict.results:
            passes[result.target] += result.status == "pass"
            if result.status == "fail":
                known = meets_a_known_bug(result.target, verdict.case)
                assert known, f"{result.target}: {result.message}\n{dumps(verdict.case)}"
    assert passes["torch"] >= 10
    assert passes["onnxruntime"] >= 6 or op in NOT_IN_ONNX


def flip_the_third_element(case, results):
    """Of the last result, and only for a float32 or integer tensor, so that it is no rounding."""
    flat = bits(results[-1].reshape(-1))
    if flat.size >= 3 and flat.dtype.kind == "u":
        flat[2] ^= flat.dtype.type(1 if results[-1].dtype == bool else 1 << (8 * flat.itemsize - 2))


@pytest.mark.parametrize("op", EVERY_OP)
def test_a_planted_fault_is_found_and_shrinks(op):
    target = Spelled(flip_the_third_element)
    failing = [verdict.case for verdict in judge(drawn(op, 30)[1], [target]) if verdict.failures]
    small = minimize(max(failing, key=lambda case: case.elements), target)
    assert small.finished
    assert max(tensor.size for tensor in small.case.inputs.values()) <= 6, dumps(small.case)


@pytest.mark.parametrize("name", aliases())
def test_another_name_draws_its_op_with_its_attributes(name):
    op, alias = aliases()[name]
    domain = replace(Domain(graphs=False).around(name), max_elements=64)
    for case in islice(stream.cases(stream.Source(0, domain, engine="random")), 6):
        assert case.nodes[0].op == op.name and domain.admits(case)
        assert alias.fixed.items() <= case.nodes[0].attrs.items()
