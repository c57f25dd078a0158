"""What a worker keeps between tasks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from strideproof.models.ir.case import Case
from strideproof.models.ir.outcome import Finding, Run
from strideproof.verify.campaign.plan.guide import Guide
from strideproof.verify.campaign.plan.scout import Scout
from strideproof.verify.campaign.settings import Settings
from strideproof.verify.campaign.work.built_dtypes import BuiltDtypes
from strideproof.verify.findings.screen import Allowances
from strideproof.verify.findings.subject import Subject
from strideproof.verify.oracle.promises import Promises
from strideproof.verify.targets.abilities import abilities
from strideproof.verify.targets.call_context import ONLY_TILING
from strideproof.verify.targets.isolated import TIMEOUT_SITES
from strideproof.verify.targets.overtime import Unanswered
from strideproof.verify.targets.protocol import Target, TargetSpec, promises_of
from strideproof.verify.targets.resolve import open_target
from strideproof.verify.user_code import load_ops


@dataclass(frozen=True, slots=True)
class CampaignJob:
    """`specs` open the targets of `settings.names`, in order, where the worker finds them."""

    settings: Settings
    specs: tuple[TargetSpec, ...]


@dataclass(frozen=True, slots=True)
class Stall:
    """A case that a target did not answer: it timed out, or was given up when time was up."""

    target: str
    case: Case
    message: str
    timed_out: bool


class OpenTargets:
    """Open targets, and the place in a shard that was cut short. Results depend on neither."""

    def __init__(self, job: CampaignJob) -> None:
        load_ops(job.specs[0].op_files)
        self.settings = job.settings
        self.cursor: tuple[int, list[Case], Iterator[Case], Guide | None] | None = None
        self.batch_cases = 1
        self.allowances = Allowances()
        self.stalls: list[Stall] = []
        self.announced: set[frozenset[str]] = set()  # tags of code that the coordinator has got
        self.built = BuiltDtypes()
        self._specs = dict(zip(job.settings.names, job.specs, strict=True))
        self._open: dict[str, Target] = {}
        self._scout: Scout | None = None

    def target(self, name: str) -> Target:
        if name not in self._open:
            self._open[name] = _opened(name, self._specs[name], self.stalls)
        return self._open[name]

    def subject(self, name: str) -> Subject:
        settings = self.settings
        return Subject(self.target(name), settings.tolerance, settings, settings.domain)

    def scout(self, keep: bool) -> Scout:
        """One that is kept gets further, but its cases then depend on this worker's others."""
        if not (keep and self._scout):
            own = self.settings
            self._scout = Scout(self._tiling, own.domain, own.ascend, own.huge is not False)
        return self._scout

    def _tiling(self, cases: Sequence[Case]) -> list[Run]:
        """What the first operator folder's tiling does with each case's shapes."""
        folder = self.target(next(name for name in self._specs if abilities(name).is_folder))
        token = ONLY_TILING.set(True)
        try:
            return [runs[0] for runs in folder.run(cases)]
        finally:
            ONLY_TILING.reset(token)

    def subjects(self) -> list[Subject]:
        return [self.subject(name) for name in self._specs]

    def impatient(self, name: str, timeout_s: float) -> Subject:
        spec = replace(self._specs[name], timeout_s=timeout_s)
        return replace(self.subject(name), target=_opened(name, spec, []))

    @property
    def all(self) -> list[Target]:
        return [self.target(name) for name in self._specs]

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()


@dataclass(frozen=True, slots=True)
class _Watched:
    """Notes each case that the target is stuck on, whatever the task makes of that.

    On a cluster a target's file lies elsewhere, but its findings keep the user's `name` for it.
    """

    name: str
    inner: Target
    stalls: list[Stall]

    @property
    def promises(self) -> Promises:
        return promises_of(self.inner)

    def run(self, cases: Sequence[Case]) -> Iterator[Sequence[Run]]:
        return self._watch(cases, self.inner.run(cases))

    def _watch(
        self, cases: Sequence[Case], coming: Iterable[Sequence[Run]]
    ) -> Iterator[Sequence[Run]]:
        try:
            for case, runs in zip(cases, coming, strict=True):
                last = runs[-1].result
                if isinstance(last, Finding) and last.site in TIMEOUT_SITES:
                    self.stalls.append(Stall(self.name, case, last.message, timed_out=True))
                yield runs
        except Unanswered as given_up:
            self.stalls.append(Stall(self.name, given_up.case, str(given_up), timed_out=False))
            raise

    def close(self) -> None:
        self.inner.close()


def _opened(name: str, spec: TargetSpec, stalls: list[Stall]) -> Target:
    target = open_target(spec, searching=True)
    return target if abilities(name).is_model else _Watched(name, target, stalls)
