"""A campaign's tasks as tests. One `PytestTasks` serves all tests of a pytest process."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal
from warnings import warn

from strideproof.models.ir.case import Record
from strideproof.models.ir.casefile import read_case
from strideproof.verify import config
from strideproof.verify.campaign import request, unfinished
from strideproof.verify.campaign.counts.tally import Tally
from strideproof.verify.campaign.plan.schedule import SHARD_CASES, ShardSpan
from strideproof.verify.campaign.plan.shard_plan import ShardPlan, is_watched
from strideproof.verify.campaign.work.open_targets import CampaignJob, OpenTargets
from strideproof.verify.campaign.work.shard import Shard
from strideproof.verify.findings import corpus
from strideproof.verify.findings.grouping import Causes
from strideproof.verify.findings.saved import Failure, noted
from strideproof.verify.findings.screen import NewFailure
from strideproof.verify.findings.triage import Examine, Replay

_MINIMIZE_S = 20.0
_SLICE_S = 5.0


class PytestTasks:
    def __init__(self, given: Mapping[str, Any]) -> None:
        self.settings = request.settings(given, config.load(op=given["op"]))
        self._targets = OpenTargets(CampaignJob(self.settings, self.settings.specs))

    def close(self) -> None:
        self._targets.close()

    def replay(
        self, path: Path, target: str
    ) -> tuple[Literal["pass", "declined", "undecided", "known", "fixed", "flaky"], str]:
        """How the case ends, and why. A regression raises `Failure`."""
        case = read_case(path)
        self._targets.stalls.clear()
        replayed = Replay(path, case).on(self._targets, target)
        if replayed.status == "regressed":
            raise Failure(noted(case, replayed.signature, replayed.message, self.settings), path)
        if replayed.second:
            self._examine(replayed.second)
        self._refuse_stalls()
        return replayed.status, replayed.known or replayed.message

    def search(self, shard: int) -> int:
        """Run a shard on its own, and return how many cases it compared; or raise `Failure`."""
        span, tally = ShardSpan(shard * SHARD_CASES, (shard + 1) * SHARD_CASES), Tally()
        self._targets.stalls.clear()
        guided = is_watched(self._targets.settings) and not shard % 2
        plan = ShardPlan(shard, {}, branches={} if guided else None)
        while span.size:
            task = Shard(span, plan, _SLICE_S, self._causes, frozenset())
            outcome = task.run(self._targets)
            for failure in outcome.new_failures:
                self._examine(failure)
            self._refuse_stalls()
            tally.add(outcome.tally)
            span = ShardSpan(span.start + outcome.count, span.stop)
        if doubts := list(tally.doubts()):
            raise AssertionError(f"undecided: {'; '.join(doubts)}")
        return tally.cases

    def _refuse_stalls(self) -> None:
        """A call that timed out fails the test though no rerun hangs, unless a hang is known."""
        for stall in list(self._targets.stalls):
            if (stall.target, "hang") not in {one.signature[:2] for one in self._causes.known}:
                raise Failure(unfinished.as_case(stall, self.settings))

    def _examine(self, failure: NewFailure) -> None:
        signature = failure.signature
        task = Examine(Path(), failure.case, signature, True, self._causes, _MINIMIZE_S)
        examined = task.run(self._targets)
        if not examined.recurs:
            warn(f"flaky, as no rerun failed: {signature.kind}: {failure.message}", stacklevel=1)
        elif examined.same_as is None:
            message = examined.message or f"{failure.message} ({examined.flaky})"
            raise Failure(noted(examined.case or failure.case, signature, message, self.settings))

    @cached_property
    def _causes(self) -> Causes:
        """Those of the corpus's known failures."""
        corpus_dir = self.settings.corpus
        names = {
            replayed.cause: path.name
            for path, case in (corpus.cases(corpus_dir) if corpus_dir else ())
            if (case.finding or Record()).known
            for replayed in Replay(path, case).run(self._targets)
            if replayed.status == "known" and replayed.cause
        }
        return Causes(names, tuple(names))
