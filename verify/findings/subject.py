"""A target under examination, with all that decides how its cases are judged."""

import time
from dataclasses import dataclass
from typing import Protocol

from strideproof.models.ir.case import Case
from strideproof.strategies.domain import Domain
from strideproof.verify.check import judge
from strideproof.verify.compare import DERIVED_BOUND, Tolerance
from strideproof.verify.results import Result
from strideproof.verify.targets.protocol import Target, TargetOptions
from strideproof.verify.targets.single_values import without_single

_MOST_RERUNS = 10
_RERUNS_S = 1.0


@dataclass(frozen=True, slots=True)
class Subject:
    """Outside its `domain`, if it has one, a target may fail and have no bug."""

    target: Target
    tolerance: Tolerance = DERIVED_BOUND
    options: TargetOptions = TargetOptions()  # noqa: RUF009 (frozen)
    domain: Domain | None = None

    def admits(self, case: Case) -> bool:
        return self.objection(case) is None

    def objection(self, case: Case) -> str | None:
        """The field of the domain that shuts the case out."""
        if self.domain is None:
            return None
        return self.domain.objection(without_single(case, self.options.ascend.singles))

    def run(self, case: Case) -> Result:
        return judge([case], [self.target], self.tolerance)[0].results[0]

    def reruns(self, case: Case) -> list[Result]:
        deadline = time.monotonic() + _RERUNS_S
        results = [self.run(case)]
        while len(results) < _MOST_RERUNS and time.monotonic() < deadline:
            results.append(self.run(case))
        return results


class Subjects(Protocol):
    """The targets of a run, by name."""

    def subject(self, name: str) -> Subject: ...

    def subjects(self) -> list[Subject]: ...

    def impatient(self, name: str, timeout_s: float) -> Subject:
        """A second copy of a target, with another timeout. The caller closes its target."""
