"""The campaign's loop: replay the corpus, then search, examining failures as they come."""

import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from math import inf
from pathlib import Path
from threading import Event
from typing import Any, Protocol

from msgspec.structs import replace

from strideproof.models.ir.casefile import read_case
from strideproof.models.ir.errors import InputError
from strideproof.verify.campaign import folder, unfinished
from strideproof.verify.campaign.counts.distinct import Distinct
from strideproof.verify.campaign.counts.tally import count_text
from strideproof.verify.campaign.executors import Executor
from strideproof.verify.campaign.plan import learned
from strideproof.verify.campaign.plan.schedule import SHARD_CASES, Schedule
from strideproof.verify.campaign.plan.shard_plan import Planner, read_parents
from strideproof.verify.campaign.state import CampaignState, Ending, now
from strideproof.verify.campaign.work.shard import Open, Shard, ShardResult
from strideproof.verify.campaign.work.tasks import Lost, Stalled, Task
from strideproof.verify.findings import corpus
from strideproof.verify.findings.grouping import family
from strideproof.verify.findings.log import FindingLog, Search
from strideproof.verify.findings.saved import Found, SavedFinding, Status
from strideproof.verify.findings.triage import Examine, Examined, Replay, Replayed
from strideproof.verify.results import Signature
from strideproof.verify.targets.call_context import COMPILE_TIMEOUT_S
from strideproof.verify.targets.conditions import versions
from strideproof.verify.targets.isolated import MOST_TIMEOUTS

_TICK_S = 0.1
_COMPILE_PATIENCE = 6  # minimizing gets so many times longer where each step is a compile
_SAVING_SHARE = 0.05  # of the coordinator's time, at most
_MOST_LOSSES_IN_A_ROW = 24
_MOST_DRAWN_PER_CASE = 50  # `--cases` gives up when fewer than one case in so many is compared
# Failures that may be a finding already made get this much, and this share of the search's time.
_TRIAGE_S, _TRIAGE_SHARE = 3.0, 0.3


class Watcher(Protocol):
    def tick(self, state: CampaignState, findings: int) -> None: ...

    def found(self, finding: SavedFinding) -> None: ...


class Coordinator:
    """All writing to the folder happens here, in one thread.

    The clock of `--time` runs while a shard is out, so it leaves out start-up and replay, and
    minimizing that has every worker to itself. The share of cases that await a build is given back.
    """

    def __init__(
        self, root: Path, state: CampaignState, executor: Executor, watcher: Watcher, stop: Event
    ) -> None:
        self._root, self._state, self._executor = root, state, executor
        self._watcher, self._stop = watcher, stop
        self._schedule = Schedule(state.progress)
        self._planner = Planner(root, state)
        self._versions = versions(state.settings.names)
        search = Search(
            state.settings, state.budget.stop_after, state.tally, self._stamp, watcher.found
        )
        self._log = FindingLog(root, search, folder.read_findings(root)[0])
        self._replayed = 0
        self._distinct = Distinct()
        self._distinct.add(folder.read_hashes(root, state))
        self._new_hashes = b""
        self._out: list[Task] = []
        self._losses: Counter[object] = Counter()
        self._losses_in_a_row = 0
        self._triage_s = 0.0
        self._triaged = Counter[Signature]()  # pending cases, by family
        self._clock = time.monotonic()
        self._unsaved = False
        self._save_at = 0.0

    def run(self) -> None:
        state = self._state
        # Bad input must show before the first save, or the folder would hold a campaign.
        parents = read_parents(state.settings) if state.replayed is None else []
        self._drive(_supply([Open()] * self._executor.slots), lambda: False)
        state.ending = "running"
        (self._root / folder.FINDINGS).mkdir(exist_ok=True)
        self._save()
        if state.replayed is None:
            self._planner.adopt(parents)
            if state.settings.vary:  # an op that no given case has is no hole
                ops = {f"op:{node.op}" for case in parents for node in case.nodes}
                state.universe = tuple(t for t in state.universe if t in ops or t[:3] != "op:")
            state.parents = len(folder.case_files(self._root / folder.PARENTS))
            self._replay()
        self._drive(self._next, self._overdue)
        if self._out and not self._log.full and not self._stop.is_set():
            count_text(state.tally.problems, "a worker gave no answer after the time was up")
            self._out.clear()
        cut_short = self._out and not self._log.full
        state.ending = "interrupted" if cut_short else self._spent() or "interrupted"
        self._save()
        with suppress(OSError):  # a corpus may well be read-only
            learned.keep(self._root, state)

    def _replay(self) -> None:
        corpus_dir = self._state.settings.corpus
        paths = corpus.paths(corpus_dir) if corpus_dir else []
        self._state.undecided, self._state.unreplayed = [], 0
        self._drive(_supply(Replay(path, read_case(path)) for path in paths), lambda: False)
        if not self._stop.is_set():
            self._state.replayed = self._replayed

    def _stamp(self, status: Status) -> Found:
        state = self._state
        return Found(
            status=status,
            versions=self._versions,
            seed=state.settings.seed,
            command=state.command,
            at=now(),
            seconds=round(state.seconds, 2),
        )

    def _drive(self, supply: Callable[[], Task | None], overdue: Callable[[], bool]) -> None:
        """Keep the workers busy until there is nothing to hand out and nothing to wait for."""
        while not self._stop.is_set():
            while len(self._out) < self._executor.slots and (task := supply()) is not None:
                self._advance_clock()
                self._out.append(task)
                self._executor.submit(task)
            if self._unsaved and time.monotonic() >= self._save_at:
                self._save()
            if not self._out or overdue():
                return
            done = self._executor.collect(_TICK_S)
            self._advance_clock()
            for task, result in done:
                self._absorb(task, result)
            self._watcher.tick(self._state, self._log.failing)

    def _advance_clock(self) -> None:
        before, self._clock = self._clock, time.monotonic()
        elapsed_s = self._clock - before
        if any(isinstance(task, Shard) for task in self._out):
            self._state.seconds += elapsed_s
        examining = sum(isinstance(task, Examine) and task.pending for task in self._out)
        self._triage_s += elapsed_s * examining / self._executor.slots

    def _spent(self) -> Ending | None:
        """Which budget has run out, if any."""
        state = self._state
        budget, tally = state.budget, state.tally
        if self._log.full:
            return "findings"
        if budget.cases is not None:
            if tally.cases >= budget.cases:
                return "cases"
            tried = tally.drawn + sum(tally.problems.values())
            if tried >= max(budget.cases, SHARD_CASES, _MOST_DRAWN_PER_CASE * tally.cases):
                return "declined"
        return "time" if budget.time_s is not None and state.seconds >= budget.time_s else None

    def _overdue(self) -> bool:
        """Whether only shards are out, and they are not worth waiting for."""
        if not all(isinstance(task, Shard) for task in self._out):
            return False
        # A worker gives up a stalled case by itself, so this is only for one that is frozen.
        grace_s = MOST_TIMEOUTS * self._state.settings.timeout_s + COMPILE_TIMEOUT_S
        return self._log.full or self._left_s() < -grace_s

    def _left_s(self) -> float:
        time_s = self._state.budget.time_s
        return inf if time_s is None else time_s - self._state.seconds

    def _next(self) -> Task | None:
        spent = self._spent()
        return self._next_examination(spent) or (None if spent else self._next_shard())

    def _next_examination(self, spent: Ending | None) -> Examine | None:
        """One at a time for a family of signatures, so that each knows the causes before it."""
        log, state = self._log, self._state
        waiting = [one for one in log.findings.values() if not one.found.examined]
        if spent != "findings":
            allowed_s = _TRIAGE_S * (2 if spent else 1) + _TRIAGE_SHARE * state.seconds
            for one in sorted(log.pending.values(), key=self._turn):
                # With no peers, or only known ones, the exit status hangs on this case.
                decisive = spent and not any(p.fails_run for p in log.peers(one.signature))
                if decisive or self._triage_s < allowed_s:
                    waiting.append(one)
        busy = {family(task.signature) for task in self._out if isinstance(task, Examine)}
        finding = next((one for one in waiting if family(one.signature) not in busy), None)
        if finding is None:
            return None
        seconds = min(120.0, max(10.0, (state.budget.time_s or 0) / 20))
        seconds *= _COMPILE_PATIENCE if state.settings.fills else 1
        pending = finding.name in log.pending
        self._triaged[family(finding.signature)] += pending
        return Examine(finding.path, finding.case, finding.signature, pending, log.causes, seconds)

    def _turn(self, pending: SavedFinding) -> tuple[int, bool]:
        """Time may not suffice for all, so families take turns, and wrong values go first."""
        return self._triaged[family(pending.signature)], pending.signature.kind != "mismatch"

    def _next_shard(self) -> Shard | None:
        """No more is out than could be compared, so `--cases` ends at one fixed position."""
        state = self._state
        budget = state.budget
        most = SHARD_CASES
        if budget.cases is not None:
            most = budget.cases - state.tally.cases - self._schedule.running_cases
        span = self._schedule.take(most)
        if span is None:
            return None
        left_s = self._left_s()
        seconds = min(self._executor.slice_s, left_s)
        exemplified = frozenset(tag for tag, at in state.exemplars.items() if at < span.start)
        plan = self._planner.plan(span.shard)
        return Shard(
            span, plan, seconds, self._log.causes, exemplified, left_s, budget.cases is None
        )

    def _absorb(self, task: Task, result: Any) -> None:
        if isinstance(result, Stalled):
            self._absorb(task, result.result)
            held = [*self._log.findings.values(), *self._log.pending.values()]
            unfinished.save(self._root, self._state.settings, result.stalls, held)
            return
        self._out.pop(next(at for at, out in enumerate(self._out) if out is task))
        self._unsaved = not isinstance(task, Open)
        if isinstance(result, InputError):
            raise result
        if isinstance(result, Lost):
            self._recover(task, result)
            return
        self._losses_in_a_row = 0
        if isinstance(task, Shard):
            self._count(task, result)
        elif isinstance(task, Examine):
            self._log.settle(task.path.name, result)
        elif isinstance(task, Replay):
            self._note_replay(task, result)

    def _note_replay(self, task: Replay, outcomes: list[Replayed]) -> None:
        for replayed in outcomes:
            self._log.note_replay(task.path, task.case, replayed)
        untested = [one for one in outcomes if one.status == "undecided"]
        self._state.undecided += [one.doubt(task.path) for one in untested]
        if not untested and any(one.ran for one in outcomes):
            self._replayed += 1
        elif not untested:
            self._state.unreplayed += 1

    def _count(self, task: Shard, outcome: ShardResult) -> None:
        """Files first: if a write fails, the shard is not counted, and runs again on resume."""
        for failure in outcome.new_failures:
            self._log.note(failure)
        self._planner.keep_exemplars(outcome.firsts)
        self._state.tally.add(outcome.tally)
        self._state.seconds = max(
            0.0, self._state.seconds - outcome.waited_s / self._executor.slots
        )
        if outcome.reachable:
            self._state.reachable = sorted(outcome.reachable.union(self._state.reachable))
        self._new_hashes += self._distinct.add(bytes(outcome.hashes))
        self._schedule.finish(task.span, outcome.count, outcome.reached)
        if outcome.exhausted:
            self._schedule.skip_rest(task.shard)

    def _recover(self, task: Task, lost: Lost) -> None:
        """Try again. Work that is lost time after time is narrowed to one case, and given up."""
        self._losses_in_a_row += 1
        if self._losses_in_a_row > _MOST_LOSSES_IN_A_ROW * self._executor.slots:
            raise InputError(f"no task gets done: {lost.reason}; mend that, then use --resume")
        key = task.span if isinstance(task, Shard) else getattr(task, "path", None)
        self._losses[key] += 1
        hopeless = self._losses[key] >= 3
        if isinstance(task, Shard):
            skip = hopeless and task.span.size == 1
            self._schedule.finish(task.span, int(skip), {})
            if hopeless:
                self._schedule.singly.add(task.shard)
            if skip:
                count_text(self._state.tally.problems, f"a case was skipped: {lost.reason}")
        elif not hopeless or isinstance(task, Open):
            self._out.append(task)
            self._executor.submit(task)
        elif isinstance(task, Examine):
            count_text(self._state.tally.problems, f"a case was not minimized: {lost.reason}")
            self._log.settle(task.path.name, Examined())
        else:
            count_text(self._state.tally.problems, f"{key} was not replayed: {lost.reason}")

    def _save(self) -> None:
        began = time.monotonic()
        state = self._state
        state.distinct = min(len(self._distinct), state.tally.cases)
        state.distinct_exact = self._distinct.exact
        state.files = self._log.files
        left = [task.left_s for task in self._out if isinstance(task, Shard)]
        if left and state.budget.time_s is not None and not self._log.full:
            # A shard that is out may be stalled, so a resume must have the time to run it again.
            most_s = state.budget.time_s - min(max(left), self._executor.slice_s)
            state = replace(state, seconds=min(state.seconds, most_s))
        folder.write_state(self._root, state, self._new_hashes)
        self._state.hashes_bytes = state.hashes_bytes  # which may be a copy
        self._log.sweep()
        self._new_hashes, self._unsaved = b"", False
        self._save_at = began + min(1.0, (time.monotonic() - began) / _SAVING_SHARE)


def _supply(tasks: Iterable[Task]) -> Callable[[], Task | None]:
    rest = iter(tasks)
    return lambda: next(rest, None)
