"""Tasks that look at one case closely: a failure of the search, or a case of the corpus."""

import time
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Final, Literal

from strideproof.models.ir.case import Case, Record
from strideproof.models.ir.errors import InputError
from strideproof.verify.campaign.work.open_targets import OpenTargets
from strideproof.verify.findings.grouping import Cause, diagnose, explains
from strideproof.verify.findings.saved import Wrong
from strideproof.verify.findings.screen import Causes
from strideproof.verify.minimize import Budget, Minimized, minimize
from strideproof.verify.replay import known_reason, same_target
from strideproof.verify.results import Result, Signature
from strideproof.verify.targets.protocol import Target

_MOST_RERUNS = 10
_RERUNS_S = 1.0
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
    wrong: Wrong | None = None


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

    def run(self, targets: OpenTargets) -> Examined:
        if self.signature.kind == "hang":
            return self._examine_hang(targets)
        if unsteady := _unsteady(targets, self.case, self.signature):
            return unsteady
        minimal = self._minimize(targets, targets.target(self.signature.target))
        if minimal is None or _unsteady(targets, minimal.case, self.signature):
            return Examined(flaky="it fails on most reruns, but not on all")
        return self._conclude(minimal.case, minimal.result)

    def _examine_hang(self, targets: OpenTargets) -> Examined:
        """Every step that keeps a hang costs a timeout, so only the last gets the full one."""
        name = self.signature.target
        timeout_s = min(
            targets.settings.timeout_s, max(0.2, targets.settings.timeout_s / _IMPATIENCE)
        )
        with closing(targets.impatient(name, timeout_s)) as impatient:
            minimal = self._minimize(targets, impatient)
        for case in [minimal.case, self.case] if minimal else [self.case]:
            if (result := targets.rerun(case, name)).signature == self.signature:
                return self._conclude(case, result)
        return Examined(flaky="it did not hang again", recurs=False)

    def _minimize(self, targets: OpenTargets, target: Target) -> Minimized | None:
        def keep(case: Case) -> bool:  # a new bug must not slide into one that is accepted
            known = explains(self.causes.known, case, self.signature)
            return not known and targets.settings.domain.admits(case)

        with suppress(InputError):  # it passed this time
            budget = Budget(seconds=self.seconds)
            minimal = minimize(self.case, target, targets.settings.tolerance, budget, keep)
            if minimal.result.signature == self.signature:
                return minimal
        return None

    def _conclude(self, minimal: Case, result: Result) -> Examined:
        cause = cause_of(minimal, self.signature)
        same_as = self.causes.explaining(minimal, self.signature) if self.pending else None
        return Examined(minimal, result.message, cause, same_as, wrong=Wrong.of(result))


def cause_of(minimal: Case, signature: Signature) -> Cause:
    """Hangs take too long to tell apart, so those of one signature count as one."""
    return (
        Cause(signature, frozenset()) if signature.kind == "hang" else diagnose(minimal, signature)
    )


def _unsteady(targets: OpenTargets, case: Case, signature: Signature) -> Examined | None:
    """Nothing if every rerun fails in this way, and otherwise how many did."""
    reruns = _rerun(targets, case, signature.target)
    failing = sum(result.signature == signature for result in reruns)
    if failing == len(reruns):
        return None
    recurs = any(result.status == "fail" for result in reruns)
    return Examined(flaky=f"{failing} of {len(reruns)} reruns failed alike", recurs=recurs)


def _rerun(targets: OpenTargets, case: Case, name: str) -> list[Result]:
    deadline = time.monotonic() + _RERUNS_S
    results = [targets.rerun(case, name)]
    while len(results) < _MOST_RERUNS and time.monotonic() < deadline:
        results.append(targets.rerun(case, name))
    return results


@dataclass(frozen=True, slots=True)
class Replayed:
    """How a case of the corpus fared on one target. A decline has its reason as `message`."""

    status: Literal["pass", "declined", "known", "fixed", "regressed", "flaky"]
    signature: Signature
    message: str
    known: str | None = None
    cause: Cause | None = None
    flaky: str = ""
    wrong: Wrong | None = None


@dataclass(frozen=True, slots=True)
class Replay:
    """Run a case of the corpus: on the target that it names, and on others inside their domain."""

    path: Path
    case: Case
    shard: None = None

    def run(self, targets: OpenTargets) -> list[Replayed]:
        return [self.on(targets, name) for name in targets.settings.names]

    def on(self, targets: OpenTargets, name: str) -> Replayed:
        settings = targets.settings
        record = self.case.finding or Record()
        named = record.target is not None and same_target(record.target, name)
        if not named and (field := settings.domain.objection(self.case)):
            return Replayed("declined", Signature(name, "", ""), f"outside the domain's {field}")
        first = targets.rerun(self.case, name)
        marked = record.known and (named or record.target is None)
        if first.status == "declined" or (first.status == "pass" and not marked):
            return Replayed(first.status, first.signature, first.reason)
        results = [first, *_rerun(targets, self.case, name)]
        failures = [result for result in results if result.status == "fail"]
        if not failures:
            if not set(record.faults) <= set(settings.faults) or not (
                named or len(settings.names) == 1
            ):
                return Replayed("pass", first.signature, "")  # it was never expected to fail here
            signature = Signature(name, record.kind or "", record.site or "")
            return Replayed("fixed", signature, record.message or "", record.known)
        signature, message = failures[0].signature, failures[0].message
        flaky = f"{len(failures)} of {len(results)} runs failed" * (len(failures) < len(results))
        known = known_reason(self.case, failures[0])
        cause = cause_of(self.case, signature) if known or not flaky else None
        status: Final = "known" if known else "regressed" if len(failures) > 1 else "flaky"
        return Replayed(status, signature, message, known, cause, flaky, Wrong.of(failures[0]))
