import numpy as np
import pytest

from strideproof.models.ir.errors import InputError
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.ops import INDEXED_OPS
from strideproof.models.ir.outcome import Finding, Run
from strideproof.models.ir.settings import Machine
from strideproof.models.ir.tensor import Tensor
from strideproof.strategies.aimed import alignment, gather_graphs
from strideproof.strategies.choose import Seeded
from strideproof.strategies.domain import Domain
from strideproof.strategies.draw import one_op
from strideproof.verify.minimize import Budget, minimize
from support.cases import InProcess, single

SMALL = Domain(max_elements=400, batch_dims=True)


class FailsIf:
    name = "predicate"

    def __init__(self, predicate):
        self.predicate = predicate

    def run(self, cases):
        return [[Run(Finding("crash" if self.predicate(c) else "hang", ""))] for c in cases]


def has_indexed_op(case):
    return any(node.family == "indexed" for node in case.nodes)


NEED_TWO = ("copy_blocks", "embedding_bag")  # blocks, or offsets


@pytest.mark.parametrize("op", INDEXED_OPS)
def test_any_case_of_an_op_shrinks_to_single_elements(op, rounds=6):
    for seed in range(rounds):
        small = minimize(one_op.single(Seeded(seed), SMALL, op), FailsIf(has_indexed_op)).case
        assert max(one.storage_elems for one in small.inputs.values()) <= 1 + (op in NEED_TWO), seed
        assert {one.dtype for one in small.inputs.values()} <= {"float32", "int64", "bool"}, seed
        assert small.machine == Machine()


@pytest.mark.parametrize(
    "generate", [f for _, f in (gather_graphs.GENERATORS | alignment.GENERATORS).values()]
)
def test_any_graph_shrinks_to_one_node(generate, rounds=6):
    for seed in range(rounds):
        small = minimize(generate(Seeded(seed), SMALL), FailsIf(lambda case: case.nodes)).case
        assert len(small.nodes) <= 1, seed
        assert max(one.size for one in small.inputs.values()) <= 1, seed


def big_take(strides=(3000, 1), dtype="float16"):
    x = Tensor(dtype, (40, 2500), strides, 7, Fill(1, 1, 50))
    return single("take", x, Tensor.filled("int16", (9, 5), Fill(2, -40, 40)), axis=-2)


def drops_the_tail(x, index, axis):
    y = np.take(x, index, axis)
    return y * (y.size == 0 or x.shape[-1] <= 777 or x.ndim < 2)


def ignores_strides(x, index, axis):
    return np.take(x if x.flags.c_contiguous else x * 0, index, axis)


def forgets_to_wrap(x, index, axis):
    return np.take(x, index, axis, mode="clip")


def test_a_size_threshold_is_found_exactly():
    small = minimize(big_take(), InProcess(drops_the_tail)).case
    assert small.inputs["x"].shape == (1, 778)
    assert (small.inputs["x"].is_row_major, small.inputs["index"].size) == (True, 1)


def test_a_layout_that_the_bug_needs_stays():
    x = minimize(big_take(), InProcess(ignores_strides)).case.inputs["x"]
    assert (x.size, x.is_row_major, x.offset) == (2, False, 0)
    assert x.storage_elems <= 3


def test_the_failure_keeps_its_kind():
    small = minimize(big_take(), FailsIf(lambda case: next(iter(case.inputs.values())).size > 2))
    assert (small.result.kind, small.case.inputs["x"].size in (3, 4)) == ("crash", True)


def test_the_budget_and_keep_are_honoured():
    target = InProcess(forgets_to_wrap)
    cut = minimize(big_take(), target, budget=Budget(calls=3))
    assert (cut.finished, target.calls) == (False, 4)
    kept = minimize(big_take(), target, keep=lambda case: "float32" not in str(case.types)).case
    assert kept.inputs["x"].dtype != "float32"


def test_a_passing_case_is_refused():
    with pytest.raises(InputError, match="does not fail"):
        minimize(big_take(), InProcess(np.take))
