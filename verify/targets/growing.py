"""A target whose cases also run on huge tensors: which cases, in which ways, and how often."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from time import monotonic
from typing import Any

from strideproof.models.ir.case import Case
from strideproof.models.ir.ops import BUILT_IN_OPS
from strideproof.models.ir.outcome import Declined, Finding, Run
from strideproof.strategies.domain import EVERYTHING, Domain
from strideproof.verify.compare import DERIVED_BOUND, first_difference, wrong_form
from strideproof.verify.huge.grown_call import Effort
from strideproof.verify.huge.growth import (
    LIMITS,
    RESULT,
    Growth,
    Way,
    rehearsed_far,
    unrehearsed,
    ways,
    worked_out,
)
from strideproof.verify.huge.results import VARIANT
from strideproof.verify.oracle import evaluate
from strideproof.verify.process.allowance import Allowance
from strideproof.verify.targets.abilities import abilities
from strideproof.verify.targets.call_context import ONLY_TILING, PUT_OFF, SEARCHED, UNBUILT, WATCHED
from strideproof.verify.targets.conditions import GROWN, TO_TAKE, grown_way, planned_way
from strideproof.verify.targets.grown_job import NOT_NATIVE, GrownJob, GrownShapes
from strideproof.verify.targets.isolated import Describe
from strideproof.verify.targets.overtime import Unanswered
from strideproof.verify.targets.protocol import Target, TargetSpec

# A search grows no case before one of these has passed, so that faults of small cases come first.
_FIRST_CASES, _FIRST_S = 100, 3.0
_PATIENT_S = 4.0  # and before this, no native launch runs in part
_MOST_SEARCHED_ELEMS, _MOST_ELEMS = 1 << 12, 1 << 16
MOST_PLANNED_ELEMS = 1 << 19  # of a case whose way is given
_RARER = 4  # times less time for each other kind of growth
_CHANCES = 8  # for a function to show that it launches a kernel
_CASES_PER_CALL = 16
# The farthest limit shows most faults of the others too, and so takes every other turn.
_TURNS = [LIMITS[at] for at in (0, 0, 1, 0, 2, 0, 3)]
_ENDED = "the process ended"

_Kind = tuple[str, str, bool]


class Growing:
    """Each grown call is one more run of its case. A program must have `grown(growth)`."""

    def __init__(
        self,
        spec: TargetSpec,
        start: Callable[[Describe], Target],
        describe: Describe,
        updated: Callable[[Case], Mapping[str, str]],
    ) -> None:
        self._huge, self._describe, self._updated = spec.huge, describe, updated
        able = abilities(spec.text)
        self._launches, self._is_kernel = able.launches, able.launches or able.is_folder
        self._chances = _CHANCES if self._is_kernel or not able.tensors else 0
        self._served = spec.ascend.served if able.is_folder else None
        self._scalar_roles = spec.ascend.singles if able.is_folder else []
        self._next: tuple[Growth, bool, Effort] | None = None
        self._searched, self._began = 0, 0.0
        self._early, self._late = Allowance(0.35, 0.5), Allowance(0.08, 10.0)
        self._spent_s = defaultdict[_Kind, float](float)
        self._turn = Counter[_Kind]()
        self._inner = start(self._described)
        self.name = self._inner.name

    def close(self) -> None:
        self._inner.close()

    def run(self, cases: Sequence[Case]) -> Iterator[Sequence[Run]]:
        if self._huge is False or ONLY_TILING.get():
            grown: dict[int, list[Run]] = {}
        elif self._huge is None and (domain := SEARCHED.get()) is not None:
            grown = {} if is_bounded(domain, self._served) else self._in_a_search(cases)
        else:
            asked = (
                at for at, c in enumerate(cases) if self._huge or (c.finding and c.finding.huge)
            )
            grown = {at: self._as_asked(cases[at]) for at in asked}
        started = iter(self._inner.run(cases))
        if not grown:
            return started
        return (_joined(runs, grown.get(at, [])) for at, runs in enumerate(started))

    def _in_a_search(self, cases: Sequence[Case]) -> dict[int, list[Run]]:
        planned = {at: self._as_planned(one) for at, one in enumerate(cases) if planned_way(one)}
        return planned or self._in_spare_time(cases)

    def _in_spare_time(self, cases: Sequence[Case]) -> dict[int, list[Run]]:
        self._began = self._began or monotonic()
        self._searched += len(cases)
        age_s = monotonic() - self._began
        if self._searched <= _FIRST_CASES and age_s < _FIRST_S:
            return {}
        grown: dict[int, list[Run]] = {}
        small = (at for at, case in enumerate(cases) if case.elements <= _MOST_SEARCHED_ELEMS)
        for at in small:
            spare = self._chances and self._early.left and self._late.left
            if not spare or len(grown) > len(cases) // _CASES_PER_CALL:
                break
            with self._early.spent(), self._late.spent():
                patient = self._launches or age_s > _PATIENT_S
                every = [way for way in self._ways(cases[at]) if patient or not _is_heavy(way)]
                if run := next(self._runs(cases[at], every, False, patient), None):
                    grown[at] = [] if isinstance(run.result, Declined) else [run]
        return grown

    def _as_planned(self, case: Case) -> list[Run]:
        """It does not wait for spare time, but uses that up."""
        with self._early.spent(), self._late.spent():
            for growth in filter(None, (worked_out(case, way) for way in self._planned(case))):
                run = self._checked(case, growth, False, "brief")
                return [] if isinstance(run.result, Declined) else [run]
        return []

    def _as_asked(self, case: Case) -> list[Run]:
        """A search is content with one way, and a finding with that in which it failed."""
        searching, every = SEARCHED.get() is not None, self._ways(case)
        label = grown_way(case) or (planned_way(case) if searching else None)
        if label and not (self._huge and case.finding and case.finding.kind):
            every = [way for way in every if way.label == label]
        elif not searching:
            every.sort(
                key=lambda way: (way.label != label, _is_heavy(way), LIMITS.index(way.limit))
            )
        ran, dropped = list[Run](), list[Declined]()
        for run in self._runs(case, every, True, True):
            if isinstance(run.result, Declined):
                dropped.append(run.result)
                continue
            ran.append(run)
            if searching or isinstance(run.result, Finding):
                break
        reasons = [one.reason for one in dropped if one.reason != NOT_NATIVE]
        if grown_way(case) and not dropped:
            reasons = [f"the case cannot grow to take {label}"]
        if ran or not reasons:
            return ran
        reason = reasons[0]
        return [Run(Declined(reason if reason == PUT_OFF else f"--huge: {reason}", gap=True))]

    def _ways(self, case: Case) -> list[Way]:
        """The kind that has had the least time comes first, at the limit whose turn it is."""
        most = MOST_PLANNED_ELEMS if grown_way(case) or planned_way(case) else _MOST_ELEMS
        every = ways(case, self._scalar_roles) if case.elements <= most else ()
        fitting = (w for w in every if not (self._launches and w.last and not _is_heavy(w)))
        return sorted(fitting, key=self._place)

    def _planned(self, case: Case) -> Iterator[Way]:
        every = ways(case, self._scalar_roles) if case.elements <= MOST_PLANNED_ELEMS else ()
        return (way for way in every if way.label == planned_way(case))

    def _place(self, way: Way) -> tuple[float, bool]:
        kind = _kind(way)
        return self._spent_s[kind], way.limit != _TURNS[self._turn[kind] % len(_TURNS)]

    def _runs(self, case: Case, every: list[Way], asked: bool, patient: bool) -> Iterator[Run]:
        tried = set()
        for way in every:
            began = monotonic()
            if (same := (way.how, way.last, way.what, way.by)) in tried:
                continue
            tried.add(same)
            if (growth := worked_out(case, way)) is None:
                continue
            kind, searching = _kind(way), SEARCHED.get() is not None
            # Most of what more work shows, it shows as the last cores start.
            brief = searching and _is_heavy(way) and self._turn[kind] % 3 != 1
            effort: Effort = "whole" if not patient else "brief" if brief else "thorough"
            run = self._checked(case, growth, asked, effort)
            usual = way.how == "an indexed axis" and not way.last  # which most kernels can take
            self._spent_s[kind] += (monotonic() - began) * (1 if usual else _RARER)
            self._turn[kind] += patient or not isinstance(run.result, Declined)
            yield run

    def _checked(self, case: Case, growth: Growth, asked: bool, effort: Effort) -> Run:
        run = self._run(case, growth, asked, effort)
        if case.nodes[0].op not in BUILT_IN_OPS and _fails(case, run):
            if (far := rehearsed_far(case, growth)) is None:
                return Run(Declined("the op's reference has no such answer for large tensors"))
            if (far.comparable, far.clean) != (growth.comparable, growth.clean):
                return self._run(case, far, asked, effort)
        return run

    def _run(self, case: Case, growth: Growth, asked: bool, effort: Effort) -> Run:
        self._next, watched = (growth, asked, effort), WATCHED.set(False)
        try:
            (runs,) = self._inner.run([case])
        except Unanswered:
            return Run(Declined("the search's time was up"))
        finally:
            self._next = None
            WATCHED.reset(watched)
        run, result = runs[-1], runs[-1].result
        if isinstance(result, Declined):
            self._chances -= result.reason == NOT_NATIVE and self._chances > 0
            return run
        self._chances = -1  # it never runs out
        if isinstance(result, Finding):
            strayed = asked and not self._is_kernel and "SIGSEGV" in result.site
            ended = result.message.startswith(_ENDED) and not strayed
            if ended or result.kind == "hang":
                return Run(Declined("the wrapper takes too much time or memory on huge tensors"))
        words = f"{run.remark or 'on huge tensors'}{GROWN}{_sizes(case, growth)}"
        grown = Run(result, VARIANT, remark=f"{words}{TO_TAKE}{growth.way.label}")
        if UNBUILT.get() == "wait":  # the seed fixes such a search, so spare time must not steer it
            return grown
        return replace(grown, reached=runs[0].reached, reachable=runs[0].reachable)

    def _described(self, case: Case) -> tuple[Case, Any]:
        sent, program = self._describe(case)
        if ONLY_TILING.get() and planned_way(case):
            for shapes in filter(None, (unrehearsed(case, way) for way in self._planned(case))):
                return sent, GrownShapes(program.grown(shapes), shapes)
            raise Declined("the case cannot grow so")
        if self._next is None:
            return sent, program
        growth, asked, effort = self._next
        about = (case.outputs, self._updated(case), asked, effort, self._is_kernel)
        return sent, GrownJob(program, program.grown(growth), growth, *about)


def is_bounded(domain: Domain, served: Domain | None) -> bool:
    """Whether a user has asked for less than the usual sizes, so that a search grows nothing."""
    return min(domain.max_size, domain.max_elements) < (served or EVERYTHING).max_elements


def _kind(way: Way) -> _Kind:
    return way.role, way.how, way.last


def _is_heavy(way: Way) -> bool:
    return way.how == "more work"


def _fails(case: Case, run: Run) -> bool:
    if isinstance(run.result, Declined | Finding):
        return isinstance(run.result, Finding)
    owed, got = evaluate(case), run.result
    return bool(wrong_form(owed, got) or first_difference(owed, got, DERIVED_BOUND, run.slack))


def _joined(runs: Sequence[Run], grown: list[Run]) -> Sequence[Run]:
    """A case that was to be grown, and could not be, has not passed. A finding that a folder
    holds for a later pass comes last, or it would hide all that huge tensors show."""
    *earlier, last = runs
    if not grown or isinstance(runs[0].result, Finding) or isinstance(last.result, Declined):
        return runs
    if isinstance(last.result, Finding):
        return runs if isinstance(grown[0].result, Declined) else [*earlier, *grown, last]
    return grown if isinstance(grown[0].result, Declined) else [*runs, *grown]


def _sizes(case: Case, growth: Growth) -> str:
    (node,) = case.nodes
    names = [*zip(node.roles, node.args, strict=True)]
    names += [(RESULT, out) for out in node.outs if out not in node.written]
    words = []
    for role, name in names:
        block = growth.blocks[name]
        if growth.way.how == "a stride" and growth.way.what[0] == name:
            words.append(f"{role} {list(block.shape)} with strides {list(block.strides)}")
        elif block.shape != block.small:
            words.append(f"{role} {list(block.shape)} with the case's from {list(block.start)}")
    return ", ".join(words)
