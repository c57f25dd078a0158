"""Starting and resuming a campaign in a folder."""

import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from strideproof.models.ir.errors import InputError
from strideproof.strategies.features import universe
from strideproof.verify.campaign import folder, origin, request
from strideproof.verify.campaign.bundle import Bundle
from strideproof.verify.campaign.coordinator import Coordinator, Watcher
from strideproof.verify.campaign.executors import Executor, Pool
from strideproof.verify.campaign.settings import DEFAULT_BUDGET, CampaignBudget, Settings
from strideproof.verify.campaign.state import CampaignState, now
from strideproof.verify.campaign.work.open_targets import CampaignJob
from strideproof.verify.findings.saved import SavedFinding
from strideproof.verify.targets.conditions import versions


class Unwatched:
    def tick(self, state: CampaignState, findings: int) -> None:
        pass

    def found(self, finding: SavedFinding) -> None:
        pass


@dataclass(frozen=True, slots=True)
class Workers:
    """`jobs` local processes, or the Dask cluster at `scheduler`, which also gets `uploads`."""

    jobs: int = 1
    scheduler: str | None = None
    uploads: tuple[Path, ...] = ()

    def __call__(self, job: CampaignJob) -> Executor:
        if self.scheduler is None:
            return Pool(job, self.jobs)
        from strideproof.verify.campaign.cluster import Cluster

        return Cluster(Bundle.of(job, self.uploads), self.scheduler, self.jobs)


def run(
    root: Path,
    job: CampaignJob,
    budget: CampaignBudget,
    start: Callable[[CampaignJob], Executor],
    *,
    resume: bool = False,
    watcher: Watcher | None = None,
    stop: threading.Event | None = None,
) -> folder.Campaign:
    """Run until the budget is spent or `stop` is set."""
    with folder.locked(root):
        if folder.holds_campaign(root):
            if not resume:
                raise InputError(f"{root}: holds a campaign; add --resume, or use another --out")
            state = folder.load_whole(root).state
            _check_same(root, state.settings, job.settings)
            state.budget = budget.over(state.budget)
            for draft in root.rglob(".????????????.tmp"):  # left by a kill in mid-write
                draft.unlink()
        else:
            state = _begin(root, job.settings, budget.over(DEFAULT_BUDGET))
        with closing(start(job)) as executor:
            watching = watcher or Unwatched()
            Coordinator(root, state, executor, watching, stop or threading.Event()).run()
        return folder.load(root)


def _begin(root: Path, settings: Settings, budget: CampaignBudget) -> CampaignState:
    for name in folder.CASE_FOLDERS:
        if folder.case_files(root / name):
            raise InputError(f"{root / name}: is in the campaign's way; use another --out")
    for given in filter(None, (settings.corpus, settings.vary)):
        if root.resolve().is_relative_to(Path(given).resolve()):
            raise InputError(f"{root}: is inside {given}, which is read; use another --out")
    return CampaignState(
        settings=settings,
        budget=budget,
        command=request.command(settings),
        versions=versions(settings.names),
        started=now(),
        way_back=origin.way_back(root),
        universe=universe(settings.domain),
    )


def _check_same(root: Path, held: Settings, given: Settings) -> None:
    for name in (one.name for one in fields(held)):
        if getattr(held, name) != getattr(given, name):
            shown = "" if name == "domain" else f" ({getattr(held, name)})"
            raise InputError(
                f"{root}: was started with another {name}{shown}; "
                "leave that option out to resume, or use another --out"
            )


@contextmanager
def stopping_on_signals() -> Iterator[threading.Event]:
    """Ctrl-C, SIGTERM and a closed terminal set the event, and the campaign winds up."""
    stop = threading.Event()
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        numbers.append(signal.SIGHUP)
    before: Mapping[int, Any] = {n: signal.signal(n, lambda *_: stop.set()) for n in numbers}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
