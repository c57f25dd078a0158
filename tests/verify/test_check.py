"""The pipeline's own rules, on targets that are only a list of runs."""

import numpy as np
import pytest

from strideproof.models.ir.outcome import Declined, Finding, Run
from strideproof.verify.check import agreement, judge, verdicts
from support.cases import InProcess, index, single, tensor, view

SUM = single("segment_sum", tensor([0.1, 0.2, 0.3]), index([0, 0, 0]), num_segments=1)
RIGHT, NEARBY = np.float32([0.6]), np.nextafter(np.float32([0.6]), 0)
FIXED = frozenset({"deterministic:yes"})


class Canned:
    def __init__(self, *runs, name="canned"):
        self.runs, self.name = runs, name

    def run(self, cases):
        return [self.runs] * len(cases)


@pytest.mark.parametrize(
    ("runs", "outcome"),
    [
        ([Run(Declined("no")), Run({"y": RIGHT})], ("pass", None, "")),
        ([Run(Declined("no"))], ("declined", None, "")),
        ([Run({"y": RIGHT}), Run({"y": RIGHT + 1}, "second")], ("fail", "mismatch", "second")),
        ([Run({"y": RIGHT + 1}, slack={"y": np.array([1.5])})], ("pass", None, "")),
        ([Run({"y": RIGHT.astype(float)})], ("fail", "mismatch", "dtype")),
        ([Run({"y": RIGHT[0]})], ("fail", "mismatch", "shape")),
        ([Run({})], ("fail", "mismatch", "missing output")),
        ([Run(Finding("race", "two writers", "y"))], ("fail", "race", "y")),
        ([Run({"y": RIGHT}), Run({"y": NEARBY})], ("pass", None, "")),
        ([Run({"y": y}, "v", reached=FIXED) for y in (RIGHT, NEARBY)], ("fail", "race", "v")),
    ],
)
def test_how_runs_become_a_result(runs, outcome):
    (result,) = judge([SUM], [Canned(*runs)])[0].results
    assert (result.status, result.kind, result.site) == outcome


def test_targets_are_grouped_by_their_answers():
    answers = {"a": RIGHT + 1, "b": NEARBY, "c": RIGHT + 2, "d": RIGHT + 1}
    (verdict,) = judge([SUM], [Canned(Run({"y": y}), name=name) for name, y in answers.items()])
    assert agreement(verdict) == [["numpy", "b"], ["a", "d"], ["c"]]


def test_an_answer_is_shared_only_by_cases_with_the_same_values():
    first = single("take", tensor([1, 2]), index([0]))
    flipped, other = (view(data, [2], [-1], 1) for data in ([2, 1], [1, 2]))
    cases = [first, *(first.with_values({**first.inputs, "a0": x}) for x in (flipped, other))]
    stuck = Canned(Run({"y": np.float32([1])}))
    assert [one.results[0].status for one in judge(cases, [stuck])] == ["pass", "pass", "fail"]


def test_no_target_runs_a_bad_index_and_verdicts_come_one_at_a_time():
    target = InProcess(np.take)
    bad, good = (single("take", tensor([1]), index([i])) for i in (1, 0))
    stream = verdicts([bad, good, good], [target])
    assert [next(stream).results[0].status for _ in range(2)] == ["declined", "pass"]
    assert target.calls == 1


def test_a_search_gets_the_same_verdicts_while_its_oracle_works_late():
    """The target starts on every case, so its answers must stay paired with them past a bad one."""
    cases = [single("take", tensor([1, 2]), index([i])) for i in (0, 2, 1, 0)]
    target = InProcess(lambda x, index, axis=0: x[:1])
    late = verdicts(cases, [target], meanwhile=lambda: None)
    assert [one.results[0].status for one in late] == ["pass", "declined", "fail", "pass"]
    assert target.calls == 4
