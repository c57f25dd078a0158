"""Case files on the targets that a command names: what `check`, `replay` and `minimize` do."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path

from strideproof.models.ir.case import Case, Record
from strideproof.models.ir.casefile import read_case
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.text import escaped
from strideproof.verify.check import judge
from strideproof.verify.compare import Tolerance
from strideproof.verify.minimize import Budget, Minimized, minimize
from strideproof.verify.results import Result, Verdict
from strideproof.verify.targets.conditions import recorded
from strideproof.verify.targets.protocol import Target, TargetSpec
from strideproof.verify.targets.resolve import open_target

_FROM = "Minimized from: "


def shipped_corpus() -> Path:
    return Path(str(files("strideproof.corpus")))


@contextmanager
def opened(specs: Sequence[TargetSpec]) -> Iterator[list[Target]]:
    with ExitStack() as stack:
        yield [stack.enter_context(closing(open_target(spec))) for spec in specs]


def known_reason(case: Case, result: Result) -> str | None:
    """Why this failure is accepted. A mark covers only the target and the kind that it names."""
    record = case.finding
    if record is None or result.status != "fail":
        return None
    same = record.target is None or same_target(record.target, result.target)
    return (record.known or None) if same and record.kind in (None, result.kind) else None


def same_target(a: str, b: str) -> bool:
    """`k.py:f` and `./k.py:f` are one target."""
    (a_file, _, a_name), (b_file, _, b_name) = a.rpartition(":"), b.rpartition(":")
    alike = a_file.endswith(".py") and b_file.endswith(".py") and a_name == b_name
    return a == b or (
        alike and escaped(os.path.abspath(a_file)) == escaped(os.path.abspath(b_file))
    )


@dataclass(frozen=True, slots=True)
class Checked:
    path: str
    verdict: Verdict

    @property
    def results(self) -> tuple[Result, ...]:
        return (self.verdict.oracle, *self.verdict.results)

    @property
    def fails_run(self) -> bool:
        return any(not known_reason(self.verdict.case, one) for one in self.verdict.failures)


def check_file(path: str, targets: Sequence[Target], tolerance: Tolerance) -> Checked:
    case = read_case(path)
    (verdict,) = judge([case], targets, tolerance)
    if verdict.oracle.kind == "out_of_bounds" and not case.expect:
        raise InputError(f"{path}: {verdict.oracle.message}")
    return Checked(path, verdict)


def minimize_file(
    path: str, specs: Sequence[TargetSpec], tolerance: Tolerance, budget: Budget
) -> tuple[Case, Minimized]:
    """The case as it was, and as small as it gets on the first of the targets that fails it."""
    with opened(specs) as targets:
        verdict = check_file(path, targets, tolerance).verdict
        case = verdict.case
        for spec, target, result in zip(specs, targets, verdict.results, strict=True):
            if result.status == "fail":
                small = minimize(case, target, tolerance, budget)
                last, old = small.result, case.finding or Record()
                known = known_reason(case, result)
                record = replace(
                    spec.noted_for(last.target),
                    kind=last.kind,
                    site=last.site,
                    message=last.message,
                    known=known,
                )
                record = recorded(record, replace(spec, threads=last.threads))
                noted = replace(small.case, finding=replace(record, found=old.provenance))
                if (
                    case.title
                    and not case.title.startswith(_FROM)
                    and noted.digest() != case.digest()
                ):
                    noted = replace(noted, title=_FROM + case.title)  # it may name old sizes
                return case, replace(small, case=noted)
    raise InputError(f"{path}: does not fail on {_names(specs)}; {_hint(case)}")


def _names(specs: Sequence[TargetSpec]) -> str:
    return ", ".join(spec.text for spec in specs)


def _hint(case: Case) -> str:
    record = case.finding
    if record is None or record.target is None:
        return "give the --target, --op and --fault under which `check` fails"
    flags = " ".join([f"--target {record.target}", *(f"--fault {f}" for f in record.faults)])
    return f"its notes say that it fails with {flags}"
