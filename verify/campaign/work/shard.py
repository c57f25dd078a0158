"""The one shard function. Local workers, Dask and pytest all run `Shard.run`."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice
from math import inf

from strideproof.models.ir.case import Case
from strideproof.models.ir.errors import InputError
from strideproof.strategies.features import features
from strideproof.verify.campaign.counts.distinct import HASH_BYTES
from strideproof.verify.campaign.counts.tally import Tally, TargetTally, count_text
from strideproof.verify.campaign.plan import coverage
from strideproof.verify.campaign.plan.guide import GENERATION_CASES, Guide
from strideproof.verify.campaign.plan.schedule import SHARD_CASES, ShardSpan
from strideproof.verify.campaign.plan.shard_plan import (
    MOST_FOLDER_PARENT_ELEMS,
    MOST_PARENT_ELEMS,
    ShardPlan,
)
from strideproof.verify.campaign.work.open_targets import OpenTargets
from strideproof.verify.campaign.work.tasks import describe
from strideproof.verify.check import verdicts
from strideproof.verify.findings.grouping import Causes
from strideproof.verify.findings.screen import NewFailure, Screen
from strideproof.verify.findings.traits import traits
from strideproof.verify.results import Verdict
from strideproof.verify.targets.call_context import PUT_OFF, if_unbuilt, searching
from strideproof.verify.targets.overtime import Unanswered, building_s, time_up_in

# Batches are sized by the clock. That changes when a shard reports, but never what it holds.
_BATCH_S = 0.1
_LATE_S = 0.5  # giving up a batch restarts its target, so a little lateness is cheaper
_MOST_BATCH_CASES = 64
_MOST_BATCH_ELEMS = 1 << 21
_AWAITED_CASES = 2  # a scout's first are too rare to put off


@dataclass(frozen=True, slots=True)
class Open:
    """Starts the targets and the generator before the clock does, and refuses what is mistyped."""

    shard: None = None

    def run(self, targets: OpenTargets) -> int:
        if not targets.settings.vary:
            _fill([], ShardPlan(0, {}).cases(targets.settings), 1, Tally())
        return len(targets.all)


@dataclass(slots=True)
class ShardResult:
    """What the first `count` positions of a span came to.

    `hashes` has one packed hash per compared case. `firsts` has the position of the first small
    case to reach each tag of a kernel, and that case. `reachable` has tags of code that is new
    to this worker. `waited_s` went on builds, and on the cases that were `put_off` for one.
    """

    count: int = 0
    exhausted: bool = False  # the shard has no more cases
    tally: Tally = field(default_factory=Tally)
    reached: dict[str, int] = field(default_factory=dict)
    hashes: bytearray = field(default_factory=bytearray)
    firsts: dict[str, tuple[int, Case]] = field(default_factory=dict)
    new_failures: list[NewFailure] = field(default_factory=list)
    reachable: set[str] = field(default_factory=set)
    put_off: int = 0
    waited_s: float = 0.0


@dataclass(frozen=True, slots=True)
class Shard:
    """Runs a span, and reports early after `seconds` or on a kind of failure that is news.

    `exemplified` are the tags of kernels that an earlier position has reached. `left_s` is what
    remains of the whole search's time. A `hurried` shard waits for hardly any build.
    """

    span: ShardSpan
    plan: ShardPlan
    seconds: float
    causes: Causes
    exemplified: frozenset[str]
    left_s: float = inf
    hurried: bool = False

    @property
    def shard(self) -> int:
        return self.span.shard

    def run(self, targets: OpenTargets) -> ShardResult:
        began, built_s = time.monotonic(), building_s()
        with time_up_in(self.left_s), if_unbuilt("build later" if self.hurried else "wait"):
            outcome = self._run(targets)
        outcome.waited_s = building_s() - built_s
        targets.scout(keep=self.hurried).learn(outcome.reached)
        if outcome.tally.drawn or outcome.put_off:
            share = outcome.put_off / (outcome.put_off + outcome.tally.drawn)
            targets.built.note(self.shard, outcome.reached, share)
            outcome.waited_s += share * (time.monotonic() - began - outcome.waited_s)
        return outcome

    def _run(self, targets: OpenTargets) -> ShardResult:
        deadline = time.monotonic() + self.seconds
        outcome = ShardResult()
        screen = Screen(self.causes, outcome.tally, targets.allowances)
        seen: Counter[tuple[frozenset[str], bool]] = Counter()
        unrun, cases, guide = self._resumed(targets)
        while outcome.count < self.span.size:
            began = time.monotonic()
            wanted = min(targets.batch_cases, self.span.size - outcome.count)
            # Targets are idle while a first batch is drawn, so that is a short one.
            is_short = guide or not outcome.count
            most = _left_in_generation(self.span.start + outcome.count) if is_short else wanted
            batch, unrun = _fill(unrun, cases, min(wanted, most), outcome.tally)
            if not batch:
                outcome.count, outcome.exhausted = self.span.size, True
                break
            ahead = 0 if guide else min(wanted, self.span.size - outcome.count - len(batch))
            meanwhile = partial(_work_ahead, batch, unrun, cases, ahead, outcome.tally)
            with searching(targets.settings.domain, watched=bool(guide)):
                judged = _judge(batch, targets, outcome.tally, deadline, meanwhile)
            unrun = batch[len(judged) :] + unrun
            for verdict in judged:
                position = self.span.start + outcome.count
                outcome.count += 1
                if guide:
                    verdict = _guided(guide, verdict, targets)
                foremost = self.plan.known is not None and position % SHARD_CASES < _AWAITED_CASES
                if verdict and foremost and _is_put_off(verdict):
                    with if_unbuilt("wait"):
                        again = _judge([verdict.case], targets, outcome.tally, deadline)
                    verdict = again[0] if again else verdict
                if verdict is not None and _is_put_off(verdict):
                    outcome.put_off += 1
                elif verdict is not None:
                    seen[self._count(verdict, position, targets, outcome)] += 1
                    for result in verdict.results:
                        if result.status == "fail":
                            subject = targets.subject(result.target)
                            screen.sift(subject, verdict.case, result, position)
            ended = time.monotonic()
            fitting = int(len(judged) * _BATCH_S / max(ended - began, 1e-6))
            targets.batch_cases = max(1, min(fitting, 4 * targets.batch_cases, _MOST_BATCH_CASES))
            if screen.has_news or ended >= deadline or not judged:
                break
        position = self.span.start + outcome.count
        if position % SHARD_CASES:
            targets.cursor = (position, unrun, cases, guide)
        unmet = guide.unmet() if guide and outcome.count and not position % SHARD_CASES else {}
        outcome.reached = coverage.count(seen) | unmet
        outcome.new_failures = screen.new_failures
        return outcome

    def _resumed(self, targets: OpenTargets) -> tuple[list[Case], Iterator[Case], Guide | None]:
        """The span's cases: those drawn already, then the rest."""
        cursor, targets.cursor = targets.cursor, None
        if cursor and cursor[0] == self.span.start:
            return cursor[1:]
        settings = targets.built.narrowed(self.shard, targets.settings)
        guide = self.plan.guide(settings)
        cases = self.plan.cases(settings, targets.scout(keep=self.hurried), guide)
        if guide:  # it must learn again what the earlier cases reported
            for case in islice(cases, self.span.start % SHARD_CASES):
                _guided(guide, _watched_again(case, targets), targets)
            return [], cases, guide
        if self.hurried and (hangs := self.causes.idle_hangs):
            cases = (case for case in cases if not any(map(traits(case).issuperset, hangs)))
        return [], islice(cases, self.span.start % SHARD_CASES, None), None

    def _count(
        self, verdict: Verdict, position: int, targets: OpenTargets, outcome: ShardResult
    ) -> tuple[frozenset[str], bool]:
        """Add the verdict to the counters. Returns all its tags, and whether it was compared."""
        case, tally, compared = verdict.case, outcome.tally, verdict.compared
        tally.drawn += 1
        reached: set[str] = set()
        for name, result in zip(targets.settings.names, verdict.results, strict=True):
            own = tally.targets.get(name) or tally.targets.setdefault(name, TargetTally())
            own.uncompared += result.uncompared
            if result.status == "declined":
                count_text(own.declines, result.reason)
                if result.gap:
                    count_text(own.gaps, result.reason)
                continue
            own.compared += 1
            own.failed += result.status == "fail"
            reached |= result.reached
            for tags in set(result.reachable) - targets.announced:
                targets.announced.add(tags)
                outcome.reachable |= tags
        if compared:
            tally.cases += 1
            outcome.hashes += case.digest()[:HASH_BYTES]
        if news := reached - self.exemplified:
            roomy = targets.settings.ascend.bindings or self.plan.branches is not None
            if case.elements <= (MOST_FOLDER_PARENT_ELEMS if roomy else MOST_PARENT_ELEMS):
                for tag in news:
                    outcome.firsts.setdefault(tag, (position, case))
        return features(case) | reached, compared


def _watched_again(case: Case, targets: OpenTargets) -> Verdict | None:
    """For the guide alone: nothing is counted."""
    with searching(targets.settings.domain, watched=True):
        return next(iter(_judge([case], targets, Tally(), inf)), None)


def _guided(guide: Guide, verdict: Verdict | None, targets: OpenTargets) -> Verdict | None:
    """Tells the guide. A kill may have come from outside, and must not steer the later cases."""
    steady = verdict
    if verdict and any(one.site.startswith("SIGKILL") for one in verdict.results):
        steady = _watched_again(verdict.case, targets)
        if steady:
            pairs = zip(verdict.results, steady.results, strict=True)
            results = tuple(replace(one, reached=again.reached) for one, again in pairs)
            verdict = replace(verdict, results=results)
    guide.note(steady)
    return verdict


def _left_in_generation(position: int) -> int:
    return GENERATION_CASES - position % GENERATION_CASES


def _is_put_off(verdict: Verdict) -> bool:
    return PUT_OFF in [one.reason for one in verdict.results]


def _fill(
    unrun: list[Case], cases: Iterator[Case], wanted: int, tally: Tally
) -> tuple[list[Case], list[Case]]:
    """The next batch, and what is left of `unrun`. A generator that goes wrong ends its shard."""
    batch: list[Case] = []
    elems = 0
    try:
        for case in chain(unrun, cases):
            batch.append(case)
            elems += case.elements
            if len(batch) >= wanted or elems >= _MOST_BATCH_ELEMS:
                break
    except InputError:
        raise
    except Exception as error:
        count_text(tally.problems, describe(error))
    return batch, unrun[len(batch) :]


def _work_ahead(
    batch: list[Case], unrun: list[Case], cases: Iterator[Case], wanted: int, tally: Tally
) -> None:
    """While the targets run the batch: its digests, and the next batch with its values."""
    for case in batch:
        case.digest()
    if wanted and not unrun:
        unrun += _fill([], cases, wanted, tally)[0]
        for tensor in {one for case in unrun for one in case.inputs.values()}:
            tensor.storage()


def _judge(
    batch: list[Case],
    targets: OpenTargets,
    tally: Tally,
    deadline: float,
    meanwhile: Callable[[], object] = lambda: None,
) -> list[Verdict | None]:
    """Verdicts up to a hang or the deadline; none if time is up. None where we went wrong."""
    judged: list[Verdict | None] = []
    try:
        with closing(verdicts(batch, targets.all, targets.settings.tolerance, meanwhile)) as coming:
            for verdict in coming:
                judged.append(verdict)
                late = len(judged) < len(batch) and time.monotonic() > deadline + _LATE_S
                if late or any(result.kind == "hang" for result in verdict.results):
                    break
    except Unanswered:
        pass  # what was judged before still counts
    except InputError:
        raise
    except Exception as error:
        if len(batch) > 1:  # the caller comes back with the rest
            return judged or _judge(batch[:1], targets, tally, deadline)
        count_text(tally.problems, describe(error))
        return [None]
    return judged
