"""Case files on the targets that a command names: what `check`, `replay` and `minimize` do."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path

from strideproof.models.ir.case import Case, Record
from strideproof.models.ir.casefile import read_case
from strideproof.models.ir.errors import InputError
from strideproof.verify.check import judge
from strideproof.verify.compare import Tolerance
from strideproof.verify.findings import marks
from strideproof.verify.findings.experiments import diagnose
from strideproof.verify.findings.subject import Subject
from strideproof.verify.minimize import Budget, Minimized, minimize
from strideproof.verify.minimize.parts import parts, too_large_to_start_with
from strideproof.verify.results import Result, Verdict
from strideproof.verify.targets.conditions import as_it_failed, recorded
from strideproof.verify.targets.protocol import TargetSpec
from strideproof.verify.targets.resolve import open_target

_FROM = "Minimized from: "


def shipped_corpus() -> Path:
    return Path(str(files("strideproof.corpus")))


@contextmanager
def opened(specs: Sequence[TargetSpec], tolerance: Tolerance) -> Iterator[list[Subject]]:
    with ExitStack() as stack:
        yield [
            Subject(stack.enter_context(closing(open_target(spec))), tolerance, spec)
            for spec in specs
        ]


@dataclass(frozen=True, slots=True)
class CheckedFile:
    """By target: the marks that accept its failure, and why its decline leaves a bug untested."""

    path: str
    verdict: Verdict
    known: Mapping[str, str]
    undecided: Mapping[str, str]

    @property
    def results(self) -> tuple[Result, ...]:
        return (self.verdict.oracle, *self.verdict.results)

    @property
    def fails_run(self) -> bool:
        return any(one.target not in self.known for one in self.verdict.failures)


def check_file(path: str, subjects: Sequence[Subject], beside: Sequence[str] = ()) -> CheckedFile:
    """`beside` has the run's other files, whose marks may explain a second bug in this one."""
    return _checked(path, read_case(path), subjects, beside)


def _checked(
    path: str, case: Case, subjects: Sequence[Subject], beside: Sequence[str]
) -> CheckedFile:
    (verdict,) = judge([case], [one.target for one in subjects], subjects[0].tolerance)
    if verdict.oracle.kind == "out_of_bounds" and not case.expect:
        raise InputError(f"{path}: {verdict.oracle.message}")
    reasons = {one.target: marks.known_reason(case, one) for one in verdict.failures}
    known = {target: reason for target, reason in reasons.items() if reason}
    undecided, results = {}, list(verdict.results)
    for at, (subject, result) in enumerate(zip(subjects, verdict.results, strict=True)):
        if why := marks.undecided(subject, case, result):
            undecided[result.target] = why
        if result.target in known and (
            second := marks.second_bug(subject, case, result.signature, _readable(beside))
        ):
            del known[result.target]
            results[at] = replace(result, message=f"{result.message}; {second[1]}")
    return CheckedFile(path, replace(verdict, results=tuple(results)), known, undecided)


def _readable(paths: Sequence[str]) -> Iterator[Case]:
    for path in paths:
        with suppress(InputError):  # it is reported in its turn
            yield read_case(path)


def minimize_file(
    path: str, specs: Sequence[TargetSpec], tolerance: Tolerance, budget: Budget
) -> tuple[Case, Minimized]:
    """The case as it was, and as small as it gets on the first of the targets that fails it."""
    with opened(specs, tolerance) as subjects:
        case = read_case(path)
        noted = (case.finding or Record()).kind
        for part in parts(case) if too_large_to_start_with(case) else ():
            for spec, subject in zip(specs, subjects, strict=True):
                (result,) = judge([part], [subject.target], tolerance)[0].results
                if result.status == "fail" and noted in (None, result.kind):
                    return case, replace(shrunk(part, spec, subject, budget), from_part=True)
        checked = _checked(path, case, subjects, ())
        for spec, subject, result in zip(specs, subjects, checked.verdict.results, strict=True):
            if result.status == "fail":
                return case, shrunk(case, spec, subject, budget, checked.known.get(result.target))
    raise InputError(f"{path}: does not fail on {_names(specs)}; {_hint(case)}")


def shrunk(
    case: Case, spec: TargetSpec, subject: Subject, budget: Budget, known: str | None = None
) -> Minimized:
    """A failing case as small as it gets, with a record of how it fails."""
    small = minimize(case, subject.target, subject.tolerance, budget)
    record = _record(small, spec, subject, case.finding or Record())
    noted = replace(small.case, finding=replace(record, known=known))
    noted = as_it_failed(noted, small.result.message)
    if case.title and not case.title.startswith(_FROM) and noted.digest() != case.digest():
        noted = replace(noted, title=_FROM + case.title)  # it may name old sizes
    return replace(small, case=noted)


def _record(small: Minimized, spec: TargetSpec, subject: Subject, old: Record) -> Record:
    last = small.result
    cause = diagnose(subject, small.case, last.signature, small.finished)
    history = {k: v for k, v in old.provenance.items() if k not in ("spares", "rough")}
    found = history | cause.notes
    record = spec.noted_for(last.target)
    record = replace(record, kind=last.kind, site=last.site, message=last.message, found=found)
    return recorded(record, replace(spec, threads=last.threads))


def _names(specs: Sequence[TargetSpec]) -> str:
    return ", ".join(spec.text for spec in specs)


def _hint(case: Case) -> str:
    record = case.finding
    if record is None or record.target is None:
        return "give the --target, --op and --fault under which `check` fails"
    flags = " ".join([f"--target {record.target}", *(f"--fault {f}" for f in record.faults)])
    return f"its notes say that it fails with {flags}"
