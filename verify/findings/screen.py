"""Inside a shard: which failures are a finding already made, and which need a closer look."""

from collections import Counter
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec import field as struct_field

from strideproof.models.ir.case import Case
from strideproof.verify.findings import experiments
from strideproof.verify.findings.grouping import Cause, Causes
from strideproof.verify.findings.subject import Subject
from strideproof.verify.process.allowance import Allowance
from strideproof.verify.results import Result, Signature
from strideproof.verify.targets.conditions import as_it_failed

_MOST_NEW_FAILURES = 2  # for each signature, in one report; and as many that are in doubt


class FailureCounts(Struct):
    """`hits` counts, by finding, the later failures that it explains, and `untriaged` those that
    nothing looked into."""

    hits: dict[str, int] = struct_field(default_factory=dict)
    untriaged: int = 0

    def hit(self, finding: str) -> None:
        self.hits[finding] = self.hits.get(finding, 0) + 1


@dataclass(frozen=True, slots=True)
class NewFailure:
    """A failing case that no cause explains, from the case at `position` of the sequence.

    It `resembles` a known finding if it has all that one needs, but did not behave like it.
    """

    case: Case
    signature: Signature
    message: str
    position: int
    resembles: str | None = None


@dataclass(frozen=True, slots=True)
class Allowances:
    """For experiments on hits. Those of a known bug get most, since the exit status hangs on it."""

    found: Allowance = field(default_factory=lambda: Allowance(0.15, 0.1))
    known: Allowance = field(default_factory=lambda: Allowance(0.4, 2.0))
    shrinking: Allowance = field(default_factory=lambda: Allowance(0.1, 1.0))


class Screen:
    """Its work is bounded, so a target that fails on most cases hardly slows the search."""

    def __init__(self, causes: Causes, counts: FailureCounts, allowances: Allowances) -> None:
        self._causes, self._counts, self._allowances = causes, counts, allowances
        self._looked_at: Counter[tuple[Signature, bool]] = Counter()
        self.new_failures: list[NewFailure] = []

    @property
    def has_news(self) -> bool:
        return any(failure.signature not in self._causes.seen for failure in self.new_failures)

    def sift(self, subject: Subject, case: Case, result: Result, position: int) -> None:
        case = as_it_failed(case, result.message)
        cause = self._causes.resembled(case, result.signature)
        if cause is None:
            self._keep(subject, case, result, position)
            return
        name, known = self._causes.names[cause], cause in self._causes.known
        allowance = self._allowances.known if known else self._allowances.found
        if allowance.left and result.kind != "hang":
            with allowance.spent():
                second = experiments.uncured(subject, case, cause.cures)
            if second and not self._causes.resembled(second.case, second.result.signature):
                self._keep(subject, *second, position)
            elif known and not second and self._in_doubt(subject, case, cause):
                failure = NewFailure(case, result.signature, result.message, position, name)
                self.new_failures.append(failure)
                return
        self._counts.hit(name)

    def _in_doubt(self, subject: Subject, case: Case, cause: Cause) -> bool:
        """Whether the failure seems to need more than the known bug does."""
        if cause.rough or self._looked_at[cause.signature, True] >= _MOST_NEW_FAILURES:
            return False
        with self._allowances.known.spent():
            doubt = experiments.needs_more(subject, case, cause)
        if not doubt and self._allowances.shrinking.left:
            with self._allowances.shrinking.spent():
                doubt = experiments.needs_more_elements(subject, case, cause)
        self._looked_at[cause.signature, True] += doubt
        return doubt

    def _keep(self, subject: Subject, case: Case, result: Result, position: int) -> None:
        self._looked_at[result.signature, False] += 1
        if self._looked_at[result.signature, False] > _MOST_NEW_FAILURES:
            self._counts.untriaged += 1
            return
        if result.kind != "hang":  # alone, a case meets both guard pages, and may fail otherwise
            alone = subject.run(case)
            result = alone if alone.status == "fail" else result
            case, result = experiments.at_its_source(subject, case, result)
        if cause := self._causes.resembled(case, result.signature):
            self._counts.hit(self._causes.names[cause])
        else:
            self.new_failures.append(NewFailure(case, result.signature, result.message, position))
