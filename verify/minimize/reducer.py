"""The loop: keep a candidate only if it is valid, simpler, and fails in the same way."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from strideproof.models.ir.case import GROWTH_KEYS, MODELS, Case, Record
from strideproof.models.ir.errors import BrokenReference, CaseError, InputError
from strideproof.models.ir.outcome import Declined
from strideproof.models.ir.settings import Machine
from strideproof.verify.check import judge
from strideproof.verify.compare import DERIVED_BOUND, Tolerance
from strideproof.verify.minimize import graph_passes, shape_passes, value_passes
from strideproof.verify.minimize.edit import Edit, tidy_names
from strideproof.verify.minimize.order import complexity
from strideproof.verify.minimize.parts import PART_ELEMS
from strideproof.verify.oracle import IndexOutOfRange
from strideproof.verify.results import Result
from strideproof.verify.targets.call_context import if_unbuilt
from strideproof.verify.targets.protocol import Target

Pass = Callable[[Case], Iterator[Edit]]

# Coarse and cheap first. Whole-tensor values come before sizes: plain ones survive slicing.
_PASSES: tuple[Pass, ...] = (
    graph_passes.drop_outputs,
    graph_passes.bypass_nodes,
    graph_passes.freeze_nodes,
    shape_passes.pack_layouts,
    shape_passes.halve_axes,
    shape_passes.shrink_symbols,
    value_passes.replace_values,
    shape_passes.shrink_axes,
    shape_passes.drop_axes,
    graph_passes.simplify_nodes,
    graph_passes.share_values,
    value_passes.simplify_dtypes,
    shape_passes.simplify_layouts,
    graph_passes.simplify_alignment,
    value_passes.simplify_elements,
)


@dataclass(frozen=True, slots=True)
class Budget:
    """When either runs out, the smallest case so far is the answer."""

    calls: int = 5000
    seconds: float = 120.0


@dataclass(frozen=True, slots=True)
class Minimized:
    """`finished` is false if the budget ran out before the passes did.

    `from_part` says that shrinking began with a part of the case, and the whole was never run.
    """

    case: Case
    result: Result
    calls: int = 0
    finished: bool = True
    from_part: bool = False


class _Spent(Exception):
    pass


class _Reducer:
    def __init__(
        self,
        case: Case,
        result: Result,
        run: Callable[[Case], Result],
        budget: Budget,
        keep: Callable[[Case], bool],
    ) -> None:
        self.case, self.result, self.calls = case, result, 0
        self._run, self._keep, self._most_calls = run, keep, budget.calls
        self._deadline = time.monotonic() + budget.seconds
        self._size = complexity(case)
        self._tried: set[bytes] = set()

    def offer(self, edit: Edit, must_shrink: bool = True) -> bool:
        if self.calls >= self._most_calls or time.monotonic() > self._deadline:
            raise _Spent
        try:
            candidate = edit()
            if candidate is None:
                return False
            candidate.check_runnable()
        except (CaseError, BrokenReference, Declined, IndexOutOfRange):
            return False
        size = complexity(candidate)
        if must_shrink:
            if size >= self._size or (digest := candidate.digest()) in self._tried:
                return False
            self._tried.add(digest)
        if not self._keep(candidate):
            return False
        self.calls += 1
        try:
            with if_unbuilt("skip"):  # a build would cost as much as thousands of other tries
                result = self._run(candidate)
        except BrokenReference:  # a user's op may allow less than it declares
            return False
        for tensor in candidate.inputs.values():  # the next run needs the room
            if tensor.size > PART_ELEMS:
                tensor.forget_fill()
        if result.status != "fail" or result.signature != self.result.signature:
            return False
        self.case, self.result, self._size = candidate, result, size
        return True

    def exhaust(self, passes: tuple[Pass, ...]) -> bool:
        before = self.case
        for one in passes:
            while any(self.offer(edit) for edit in one(self.case)):
                pass
        return self.case is not before

    def use_default_machine(self) -> None:
        if self.case.machine != Machine():
            self.offer(lambda: replace(self.case, machine=Machine()), must_shrink=False)


def minimize(
    case: Case,
    target: Target,
    tolerance: Tolerance = DERIVED_BOUND,
    budget: Budget | None = None,
    keep: Callable[[Case], bool] = lambda case: True,
) -> Minimized:
    """The simplest case found on which the target fails with the same kind, at the same site.

    `keep` can rule candidates out, to stay inside a domain or away from a known bug. Raises
    InputError if the case does not fail.
    """

    def run(candidate: Case) -> Result:
        return judge([candidate], [target], tolerance)[0].results[0]

    was = case.finding or Record()  # the failure may need its threads, and its growth
    growth = {key: was.options[key] for key in GROWTH_KEYS if was.huge and key in was.options}
    needs = Record(threads=was.threads, options=growth)
    record = needs if needs != Record() else None
    case = replace(case, expect={}, expect_index_error=False, finding=record)
    result = run(case)
    if result.status != "fail":
        raise InputError(f"the case does not fail on {target.name}, so there is nothing to shrink")
    if result.site != "templates":
        case = replace(case, templates=None)
    reducer = _Reducer(case, result, run, budget or Budget(), keep)
    finished = True
    try:
        is_model = target.name in MODELS
        if not is_model:
            reducer.use_default_machine()
        while reducer.exhaust(_PASSES):
            pass
        # On a smaller machine smaller tensors reach the same tile, core or thread.
        while is_model and reducer.exhaust((value_passes.shrink_machine, *_PASSES)):
            pass
        reducer.use_default_machine()
        reducer.offer(lambda: tidy_names(reducer.case), must_shrink=False)
    except _Spent:
        finished = False
    return Minimized(reducer.case, reducer.result, reducer.calls, finished)
