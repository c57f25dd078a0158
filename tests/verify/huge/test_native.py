"""Native kernels on grown cases: whole where the work stays small, and else in part."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from strideproof.models.ir.case import Record
from strideproof.models.ir.tensor import Tensor
from strideproof.strategies.domain import EVERYTHING
from strideproof.verify.check import judge
from strideproof.verify.targets.call_context import searching
from strideproof.verify.targets.conditions import to_be_grown
from strideproof.verify.targets.protocol import TargetSpec
from strideproof.verify.targets.resolve import open_target
from support.cases import index, single, tensor
from support.huge_faults import native_gather, native_scatter

X, INDEX = tensor([[2, 3], [5, 6], [8, 9]]), index([[0, 2], [1, -3]])
CASES = {
    "gather_elements": single("gather_elements", X, INDEX, axis=0),
    "scatter_elements": single(
        "scatter_elements", X, INDEX, tensor([[11, 12, 13], [14, 15, 16]]), axis=0, reduce="add"
    ),
}
BY_AXIS = "x past 2^32 bytes by an indexed axis"
slow = pytest.mark.slow


def outcomes(planted, *labels, case=None):
    spec = TargetSpec(planted.target, planted.op, in_place=planted.in_place)
    records = (Record(options={"huge": True, "grown": label}) for label in labels)
    cases = [replace(case or CASES[planted.op], finding=record) for record in records]
    with closing(open_target(spec)) as target:
        return [one.results[0].kind or one.results[0].status for one in judge(cases, [target])]


def test_each_limit_shows_the_offsets_that_wrap_there(tmp_path):
    labels = (BY_AXIS.replace("32", "31"), BY_AXIS)
    assert outcomes(native_gather(tmp_path, "unsigned bytes"), *labels) == ["pass", "mismatch"]


def test_a_finding_that_cannot_grow_in_its_way_has_not_passed(tmp_path):
    label = "x past 2^32 bytes by a stride"  # it has no gap to widen
    assert outcomes(native_gather(tmp_path, "unsigned bytes"), label) == ["declined"]


def test_a_search_grows_a_case_as_planned_unless_its_sizes_are_bounded(tmp_path):
    planted = native_gather(tmp_path, "unsigned bytes")
    case = replace(CASES[planted.op], origin=to_be_grown(BY_AXIS))
    with closing(open_target(TargetSpec(planted.target, planted.op))) as target:
        assert judge([case], [target])[0].results[0].status == "pass"
        for domain, status in (
            (replace(EVERYTHING, max_elements=99), "pass"),
            (EVERYTHING, "fail"),
        ):
            with searching(domain):
                assert judge([case], [target])[0].results[0].status == status


@pytest.mark.parametrize(
    ("copy", "how", "outcome"),
    [
        (None, "right", "pass"),
        ("y = x.copy()", "right", "pass"),
        pytest.param(None, "unsigned bytes", "mismatch", marks=slow),
        pytest.param(None, "signed bytes", "out_of_bounds", marks=slow),
        pytest.param("y = x", "unsigned bytes", "mismatch", marks=slow),
        ("y = native.empty(x.shape, x.dtype); y[:] = x", "right", "pass"),
    ],
)
def test_a_scatter_runs_whoever_copies_its_operand(tmp_path, copy, how, outcome):
    assert outcomes(native_scatter(tmp_path, how, copy), BY_AXIS) == [outcome]


@slow
@pytest.mark.parametrize(("how", "outcome"), [("right", "pass"), ("unsigned bytes", "mismatch")])
@pytest.mark.parametrize("at", ["y", "index"])
def test_a_huge_result_is_checked_where_its_last_thread_stores(tmp_path, how, outcome, at):
    label = "the result past 2^32 bytes by more work"
    assert outcomes(native_gather(tmp_path, how, at), label) == [outcome]


@slow
def test_a_run_that_fills_too_much_of_its_result_is_dropped_without_a_trace(tmp_path):
    """Every store of this gather is a 5, so the thorough run has too many values to keep."""
    fives = Tensor("float32", (3, 2), (0, 0), 0, np.array([5], np.float32))
    case = single("gather_elements", fives, INDEX, axis=0)
    label = "the result past 2^32 bytes by more work"
    assert outcomes(native_gather(tmp_path, "right", "y"), label, case=case) == ["pass"]
