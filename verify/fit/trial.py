"""Trying a binding on a few small cases, against the folder's kernel or its golden script."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from strideproof.models.ir.case import Case
from strideproof.models.ir.errors import CaseError, InputError
from strideproof.models.ir.settings import Machine
from strideproof.strategies.choose import Seeded
from strideproof.strategies.domain import Domain
from strideproof.strategies.draw import one_op
from strideproof.verify.check import judge
from strideproof.verify.fit.progress import FitProgress
from strideproof.verify.native.folder.kernels import NO_BUILD
from strideproof.verify.results import Result
from strideproof.verify.targets import folder_target
from strideproof.verify.targets.folder_options import PREFIX, Binding, FolderOptions
from strideproof.verify.targets.folder_target import FolderCall, Witness
from strideproof.verify.targets.isolated import IsolatedTarget

FEW_CORES = 2  # so that a trial is quick, and still has more than one
_MOST_ELEMS = 300
_DRAWS_PER_CASE = 12
_MOST_FAILURES = 2
_TIMEOUT_S = 60.0  # a golden script may import a framework on its first call


class KernelDoesNotBuild(InputError):
    """It ends the trials, since no binding would help."""


@dataclass(frozen=True, slots=True)
class Score:
    """Of the cases tried, so many `ran`, and so many of those `agreed`."""

    ran: int = 0
    agreed: int = 0
    results: Sequence[Result] = ()

    @property
    def share(self) -> float:
        return self.agreed / self.ran if self.ran else 0.0

    @property
    def perfect(self) -> bool:
        return 0 < self.ran == self.agreed

    @property
    def has_gaps(self) -> bool:
        return any(one.kind == "unwritten" for one in self.results)

    @property
    def problem(self) -> str:
        """What went wrong with the first case that failed, or else that was declined."""
        failures = (one.message for one in self.results if one.status == "fail")
        return next(failures, None) or next((one.reason for one in self.results if one.reason), "")


def small_cases(domain: Domain, count: int, wanted: Callable[[Case], object] = bool) -> list[Case]:
    """The same ones each time. Fewer if the domain has few of those that are wanted."""
    choose, cases = Seeded(1), []
    failures = 0
    for _ in range(count * _DRAWS_PER_CASE):
        try:
            case = one_op.single(choose, domain, domain.ops[0], _MOST_ELEMS)
        except CaseError:  # after many tries of its own
            failures += 1
        else:
            cases += [case] * bool(wanted(case) and len(case.inputs) == len(case.nodes[0].args))
        if len(cases) == count or failures > min(_MOST_FAILURES, count - 1) + len(cases):
            break
    return cases


class Trials:
    """One runner serves them all."""

    def __init__(
        self, path: Path, chip: str, options: FolderOptions, progress: FitProgress
    ) -> None:
        self._options, self._progress = options, progress
        self._binding = Binding("", ())
        self._witness: Witness = "kernel"
        load = partial(folder_target.load, path, chip, options)
        self._target = IsolatedTarget(
            f"{PREFIX}{path}", load, self._describe, timeout_s=_TIMEOUT_S, searching=True
        )

    def close(self) -> None:
        self._target.close()

    def _describe(self, case: Case) -> tuple[Case, FolderCall]:
        return folder_target.sent(self._binding, case, self._witness)

    def paths(self, binding: Binding, cases: Sequence[Case]) -> frozenset[str]:
        """The keys and the lines of host code that the tiling takes for the cases it accepts."""
        self._progress.trial(binding.op)
        self._binding, self._witness = binding, "tiling"
        runs = [runs[0] for runs in self._target.run(cases)] if cases else []
        return frozenset(tag for run in runs if run.signs for tag in run.reached)

    def score(
        self,
        binding: Binding,
        cases: Iterable[Case],
        witness: Witness = "kernel",
        ub_bytes: int = 0,
    ) -> Score:
        self._progress.trial(binding.op)
        machine = Machine(FEW_CORES, ub_bytes or self._options.ub_bytes)
        self._binding, self._witness = binding, witness
        verdicts = judge([replace(case, machine=machine) for case in cases], [self._target])
        results = [verdict.results[0] for verdict in verdicts]
        statuses = [one.status for one in results]
        unbuilt = [one.reason for one in results if one.reason.startswith(NO_BUILD)]
        if unbuilt and "pass" not in statuses and "fail" not in statuses:
            raise KernelDoesNotBuild(f"target {self._target.name}: {unbuilt[0]}")
        return Score(len(statuses) - statuses.count("declined"), statuses.count("pass"), results)
