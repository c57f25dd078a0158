"""What a worker keeps between tasks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from strideproof.models.ir.case import Case
from strideproof.models.ir.outcome import Run
from strideproof.verify.campaign.settings import Settings
from strideproof.verify.findings.screen import Allowances
from strideproof.verify.findings.subject import Subject
from strideproof.verify.targets.protocol import Target, TargetSpec
from strideproof.verify.targets.resolve import open_target


@dataclass(frozen=True, slots=True)
class Job:
    """`specs` open the targets of `settings.names`, in order, where the worker finds them."""

    settings: Settings
    specs: tuple[TargetSpec, ...]


class OpenTargets:
    """Open targets, and the place in a shard that was cut short. Results depend on neither."""

    def __init__(self, job: Job) -> None:
        self.settings = job.settings
        self.cursor: tuple[int, list[Case], Iterator[Case]] | None = None  # cases from a position
        self.batch_cases = 1
        self.allowances = Allowances()
        self._specs = dict(zip(job.settings.names, job.specs, strict=True))
        self._open: dict[str, Target] = {}

    def target(self, name: str) -> Target:
        if name not in self._open:
            self._open[name] = _opened(name, self._specs[name])
        return self._open[name]

    def subject(self, name: str) -> Subject:
        settings = self.settings
        return Subject(self.target(name), settings.tolerance, settings, settings.domain)

    def subjects(self) -> list[Subject]:
        return [self.subject(name) for name in self._specs]

    def impatient(self, name: str, timeout_s: float) -> Subject:
        spec = replace(self._specs[name], timeout_s=timeout_s)
        return replace(self.subject(name), target=_opened(name, spec))

    @property
    def all(self) -> list[Target]:
        return [self.target(name) for name in self._specs]

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()


@dataclass(frozen=True, slots=True)
class _Renamed:
    """On a cluster a target's file lies elsewhere, but its findings keep the user's name for it."""

    name: str
    inner: Target

    def run(self, cases: Sequence[Case]) -> Iterable[Sequence[Run]]:
        return self.inner.run(cases)

    def close(self) -> None:
        self.inner.close()


def _opened(name: str, spec: TargetSpec) -> Target:
    target = open_target(spec, searching=True)
    return target if target.name == name else _Renamed(name, target)
