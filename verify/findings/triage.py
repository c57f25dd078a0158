"""Tasks that look at one case closely: a failure of the search, or a case of the corpus."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final, Literal

from strideproof.models.ir.case import Case, Record
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.settings import Machine
from strideproof.models.ir.text import escaped
from strideproof.verify.findings import apart, marks
from strideproof.verify.findings.evidence import NO_EVIDENCE, Evidence
from strideproof.verify.findings.experiments import diagnose, presumed
from strideproof.verify.findings.grouping import Cause, Causes
from strideproof.verify.findings.screen import NewFailure
from strideproof.verify.findings.subject import Subject, Subjects
from strideproof.verify.minimize import Budget, Minimized, minimize
from strideproof.verify.results import Signature
from strideproof.verify.targets.abilities import abilities
from strideproof.verify.targets.call_context import if_unbuilt

_IMPATIENCE = 25  # a hang is shrunk under a timeout this many times shorter


@dataclass(frozen=True, slots=True)
class Examined:
    """The minimal case and its cause; or the finding that this failure repeats; or it is flaky."""

    case: Case | None = None
    message: str = ""
    cause: Cause | None = None
    same_as: str | None = None
    flaky: str = ""  # how often it fails, if not always
    recurs: bool = True  # whether any rerun failed
    evidence: Evidence = NO_EVIDENCE
    apart: str = ""


@dataclass(frozen=True, slots=True)
class Examine:
    """Rerun and minimize the failure saved at `path`. A `pending` one may be a finding repeated."""

    path: Path
    case: Case
    signature: Signature
    pending: bool
    causes: Causes
    seconds: float
    shard: None = None

    def run(self, targets: Subjects) -> Examined:
        subject = targets.subject(self.signature.target)
        if self.signature.kind == "hang":
            return self._examine_hang(targets, subject)
        if unsteady := _unsteady(subject, self.case, self.signature):
            return unsteady
        minimal = self._minimize(subject, self.case)
        if minimal and (real := self._on_the_real_chip(subject, minimal.case)):
            minimal = self._minimize(subject, real) or minimal
        if minimal is None or _unsteady(subject, minimal.case, self.signature):
            return Examined(flaky="it fails on most reruns, but not on all")
        return self._conclude(subject, minimal)

    def _examine_hang(self, targets: Subjects, subject: Subject) -> Examined:
        """Every step that keeps a hang costs a timeout, so only the last gets the full one."""
        with _impatient(targets, subject) as impatient:
            minimal = self._minimize(impatient, self.case)
            for found in [minimal.case, self.case] if minimal else [self.case]:
                case = self._on_the_real_chip(subject, found) or found
                if (result := subject.run(case)).signature == self.signature:
                    return self._conclude(
                        impatient, Minimized(case, result, finished=False), subject
                    )
        return Examined(flaky="it did not hang again", recurs=False)

    def _on_the_real_chip(self, subject: Subject, case: Case) -> Case | None:
        if case.machine == Machine() or not abilities(subject.target.name).is_folder:
            return None
        return apart.on_the_real_chip(subject, case, self.signature, self.seconds)

    def _minimize(self, subject: Subject, start: Case) -> Minimized | None:
        accepted = Causes(dict.fromkeys(self.causes.known, ""))
        in_doubt = accepted.resembled(start, self.signature) is not None
        doubtful = apart.doubtful(subject, start)

        def keep(case: Case) -> bool:  # a new bug must not slide into one that is accepted
            slid = not in_doubt and accepted.resembled(case, self.signature)
            return not slid and subject.admits(case) and apart.doubtful(subject, case) <= doubtful

        with suppress(InputError):  # it passed this time
            budget = Budget(seconds=self.seconds)
            minimal = minimize(start, subject.target, subject.tolerance, budget, keep)
            if minimal.result.signature == self.signature:
                return minimal
        return None

    def _conclude(
        self, subject: Subject, minimal: Minimized, patient: Subject | None = None
    ) -> Examined:
        """Only a `patient` target runs until a hang names its line."""
        case, result = minimal.case, minimal.result
        with if_unbuilt("skip"):
            cause = diagnose(subject, case, self.signature, minimal.finished)
        needed = apart.needed(patient or subject, case, self.signature)
        cause = replace(cause, needs=cause.needs | needed, cures=cause.cures | needed)
        same = self.causes.behind(cause) if self.pending else None
        same_as = None if same is None else self.causes.names[same]
        return Examined(
            case,
            result.message,
            cause,
            same_as,
            evidence=Evidence.of(result),
            apart=apart.reason(needed),
        )


@contextmanager
def _impatient(targets: Subjects, subject: Subject) -> Iterator[Subject]:
    timeout_s = subject.options.timeout_s
    copy = targets.impatient(subject.target.name, min(timeout_s, max(0.2, timeout_s / _IMPATIENCE)))
    with closing(copy.target):
        yield copy


def _unsteady(subject: Subject, case: Case, signature: Signature) -> Examined | None:
    """Nothing if every rerun fails in this way, and otherwise how many did."""
    reruns = subject.reruns(case)
    failing = sum(result.signature == signature for result in reruns)
    if failing == len(reruns):
        return None
    recurs = any(result.status == "fail" for result in reruns)
    return Examined(flaky=f"{failing} of {len(reruns)} reruns failed alike", recurs=recurs)


@dataclass(frozen=True, slots=True)
class Replayed:
    """How a case of the corpus fared on one target. A decline has its reason as `message`.

    It is `undecided` if its own bug went untested. `second` is a variant of a known case that
    fails by another bug.
    """

    status: Literal["pass", "declined", "undecided", "known", "fixed", "regressed", "flaky"]
    signature: Signature
    message: str
    known: str | None = None
    cause: Cause | None = None
    flaky: str = ""
    evidence: Evidence = NO_EVIDENCE
    second: NewFailure | None = None

    @property
    def ran(self) -> bool:
        return self.status not in ("declined", "undecided")

    def doubt(self, path: Path) -> str:
        return escaped(f"{path} is undecided on {self.signature.target}: {self.message}")


@dataclass(frozen=True, slots=True)
class Replay:
    """Run a case of the corpus: on the target that it names, and on others inside their domain."""

    path: Path
    case: Case
    shard: None = None

    def run(self, targets: Subjects) -> list[Replayed]:
        return [self.on(targets, subject.target.name) for subject in targets.subjects()]

    def on(self, targets: Subjects, name: str) -> Replayed:
        case, subject = self.case, targets.subject(name)
        record = case.finding or Record()
        named = marks.names(record, name)
        if not named and (field := subject.objection(case)):
            return Replayed("declined", Signature(name, "", ""), f"outside the domain's {field}")
        first = subject.run(case)
        if why := marks.undecided(subject, case, first):
            return Replayed("undecided", first.signature, why)
        marked = record.known and (named or record.target is None)
        if first.status == "declined" or (first.status == "pass" and not marked):
            return Replayed(first.status, first.signature, first.reason)
        results = [first, *subject.reruns(case)]
        failures = [result for result in results if result.status == "fail"]
        if not failures:
            if not marks.as_found(record, subject) or not (named or len(targets.subjects()) == 1):
                return Replayed("pass", first.signature, "")  # it was never expected to fail here
            signature = Signature(name, record.kind or "", record.site or "")
            return Replayed("fixed", signature, record.message or "", record.known)
        failure = next((one for one in failures if marks.known_reason(case, one)), failures[0])
        signature, known = failure.signature, marks.known_reason(case, failure)
        flaky = f"{len(failures)} of {len(results)} runs failed" * (len(failures) < len(results))
        status: Final = "known" if known else "regressed" if len(failures) > 1 else "flaky"
        cause = second = None
        if known or not flaky:  # a mark that does not fit says nothing of this failure's needs
            noted = case if known else replace(case, finding=replace(record, found={}))
            is_hang = failure.kind == "hang"
            with _impatient(targets, subject) if is_hang else nullcontext(subject) as prober:
                cause = presumed(prober, noted, signature)
        if known and (found := marks.second_bug(subject, case, signature)):
            (variant, result), _ = found
            second = NewFailure(variant, result.signature, result.message, 0)
        evidence = Evidence.of(failure)
        return Replayed(status, signature, failure.message, known, cause, flaky, evidence, second)
