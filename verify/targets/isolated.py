"""A target whose code runs in a supervised process, so that a crash or a stall is a finding."""

import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import DTYPES, itemsize
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.facts import fact
from strideproof.models.ir.outcome import Declined, Finding, Run
from strideproof.models.ir.tensor import Shape, Tensor
from strideproof.verify.process.child import Died, ending
from strideproof.verify.targets import reach
from strideproof.verify.targets.abilities import abilities
from strideproof.verify.targets.call_context import THEN_SITE, WATCHED
from strideproof.verify.targets.guards import InputLayout, Side
from strideproof.verify.targets.overtime import Unanswered, note_building, patience_s
from strideproof.verify.targets.runner import SPENT, Loader
from strideproof.verify.targets.shared_batch import (
    DONE,
    HEADER_BYTES,
    NOTE_BYTES,
    NOTED,
    PENDING,
    Job,
    Slot,
)
from strideproof.verify.targets.supervisor import Supervisor

# Gives the case whose inputs are sent, and the backend's program for it; or raises Declined.
Describe = Callable[[Case], tuple[Case, Any]]

# A large case gets its time limit several times over: a right kernel may be a loop in Python.
ELEMS_PER_TIMEOUT = 1 << 18
MOST_TIMEOUTS = 20
TIMEOUT_SITES = ("timeout", "compile")  # of a hang in a call, and in a compile
_TICK_S = 0.05
_GLANCE_S = 0.001  # the first wait, so that quick results are judged while later ones run
_WATCHED_SLOWER = 3
_BOTH: tuple[Side, ...] = ("end", "start")
_SECOND_RUN = "the result changed in a second run, with poison around each input's elements"
_GUARD_HINTS = {
    "end": "each input ended at an unreadable page, so look for an access past the end",
    "start": "each input began at an unreadable page, so look for an access before the start",
}


class _Batch:
    """Cases as jobs, with room in the mailbox for each input, output and note."""

    def __init__(self) -> None:
        self.jobs: list[Job] = []
        self.cases: list[Case] = []  # one per job
        self.storages: list[tuple[int, memoryview]] = []
        self.size_bytes = HEADER_BYTES
        self._inputs: dict[object, InputLayout] = {}

    def _room(self, size_bytes: int) -> int:
        start = self.size_bytes
        self.size_bytes += (size_bytes + 63) & -64
        return start

    def add(
        self, case: Case, program: Any, sides: Sequence[Side], updated: Mapping[str, str]
    ) -> range:
        operands, results = _calling(case)
        left_in = {name: out for out, name in updated.items()}
        inputs = [
            self._input(tensor, name, left_in.get(name), *operands[name])
            for name, tensor in case.inputs.items()
        ]
        for turn, side in enumerate(sides):
            outputs = [
                Slot(name, dtype, shape, self._room(size_bytes), size_bytes)
                for name, dtype, shape, size_bytes in results
            ]
            note, watched = self._room(NOTE_BYTES), WATCHED.get() and not turn
            self.jobs.append(Job(program, inputs, outputs, side, note, turn > 0, watched))
            self.cases.append(case)
        return range(len(self.jobs) - len(sides), len(self.jobs))

    def _input(
        self, tensor: Tensor, name: str, result: str | None, role: str, written: bool
    ) -> InputLayout:
        """A tensor that several cases hold is sent once. The runner only ever copies it."""
        key = tensor, name, result, role, written
        if key not in self._inputs:
            raw = tensor.storage().view(np.uint8).data
            start = self._room(len(raw))
            self.storages.append((start, raw))
            geometry = (tensor.dtype, tensor.shape, tensor.strides, tensor.offset)
            self._inputs[key] = InputLayout(name, role, *geometry, start, len(raw), result, written)
        return self._inputs[key]


@fact
def _calling(case: Case) -> tuple[dict[str, tuple[str, bool]], list[tuple[str, str, Shape, int]]]:
    """Each input's role and whether the op may write it, and each output's type and bytes."""
    node = case.only_node
    roles = dict(zip(node.args, node.roles, strict=True)) if node else {}
    writable = node.written.values() if node else ()
    typed = ((name, *case.types[name]) for name in case.outputs)
    return (
        {name: (roles.get(name, "an input"), name in writable) for name in case.inputs},
        [(name, dtype, shape, prod(shape) * itemsize(dtype)) for name, dtype, shape in typed],
    )


class IsolatedTarget:
    """`describe` runs in this process, and `load` in the runner. `updated` says which outputs of a
    case are left in which inputs.

    Every case runs with its inputs against a guard page at their end, then at their start. With
    `searching`, the cases of a batch take one side each by turns, and a hang ends the batch. A case
    on its own always gets both sides, so whatever a search met shows again in a rerun.

    A backend that asks for `passes` gets every case so many times in a row, and each gives a run.
    It builds what its cases need, and that time is noted apart from the search's.
    """

    def __init__(
        self,
        name: str,
        load: Loader,
        describe: Describe,
        *,
        timeout_s: float,
        updated: Callable[[Case], Mapping[str, str]] = lambda case: {},
        searching: bool = False,
        passes: int = 0,
        inherit: bool = False,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self.name = name
        self._describe, self._updated = describe, updated
        self._timeout_s = timeout_s
        self._searching, self._passes = searching, passes
        self._turn = 0
        self._slowest_s = 0.0  # the longest wait that ended well
        self._batch: _Batch | None = None
        self._busy = False  # whether the runner owes a reply
        self._supervisor = Supervisor(name, load, inherit, environment or {})
        try:
            self._supervisor.start()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._supervisor.close()

    def run(self, cases: Sequence[Case]) -> Iterator[Sequence[Run]]:
        """Start the batch at once; the caller may work until it asks for the first result."""
        server = self._supervisor.server
        if self._busy and server.receive(_TICK_S) in (None, SPENT):  # the last batch was given up
            server.abort()
        self._busy = False
        by_turns = self._searching and len(cases) > 1
        batch = _Batch()
        entries: list[range | Declined] = []
        for case in cases:
            try:
                updated = self._updated(case)
                sent, program = self._describe(case)
            except Declined as declined:
                entries.append(declined)
                continue
            # An address may sway a decision, so there the side follows from the case alone.
            self._turn = case.elements % 2 if WATCHED.get() else 1 - self._turn
            sides = _BOTH[self._turn :][:1] if by_turns or WATCHED.get() else _BOTH
            sides = _BOTH[:1] * self._passes or sides
            entries.append(batch.add(sent, program, sides, updated))
        self._batch = batch
        order = self._post(batch)
        if batch.jobs:
            self._order(order, 0)
        return self._results(batch, order, entries)

    def _post(self, batch: _Batch) -> tuple[int, int, int]:
        pickled = pickle.dumps(batch.jobs, pickle.HIGHEST_PROTOCOL)
        start, stop = batch.size_bytes, batch.size_bytes + len(pickled)
        mailbox = self._supervisor.mailbox
        mailbox.reserve(stop)
        memory = mailbox.memory
        memory[start:stop] = pickled
        for at, raw in batch.storages:
            memory[at : at + len(raw)] = raw
        batch.storages.clear()  # the batch outlives its run
        for job in batch.jobs:
            memory[job.note_start_bytes] = PENDING
        return len(memory), start, stop

    def _order(self, order: tuple[int, int, int], first: int) -> None:
        self._supervisor.start()
        self._supervisor.mailbox.set_progress(first)
        self._busy = True
        self._supervisor.server.send((*order, first))

    def _results(
        self, batch: _Batch, order: tuple[int, int, int], entries: Sequence[range | Declined]
    ) -> Iterator[Sequence[Run]]:
        for entry in entries:
            if self._batch is not batch:
                raise RuntimeError("a later batch has replaced this one")
            if isinstance(entry, Declined):
                yield [Run(entry)]
                continue
            while self._busy and (failure := self._wait(batch, entry.stop)) is not None:
                self._go_on(batch, order, *failure)
            yield self._with_reach(self._runs(batch, entry), batch, entry)

    def _go_on(
        self, batch: _Batch, order: tuple[int, int, int], at: int, end: Finding | None
    ) -> None:
        """Record how the runner ended, and give the next case to a fresh one."""
        self._busy = False
        if end is not None:
            self._supervisor.mailbox.write_note(batch.jobs[at], end)
        rest = (n for n in range(at + 1, len(batch.jobs)) if not batch.jobs[n].repeats)
        following = next(rest, None)
        if following is not None and not (self._searching and end and end.kind == "hang"):
            self._order(order, following)

    def _wait(self, batch: _Batch, stop: int) -> tuple[int, Finding | None] | None:
        """Nothing once the jobs before `stop` are done, or else the job that ended the runner,
        and how, unless the runner has noted that itself."""
        supervisor = self._supervisor
        # Counting ticks, not reading a clock, keeps a suspended machine from looking like a hang.
        seen, stalled_s, glance = supervisor.mailbox.progress(), 0.0, True
        while True:
            if seen[0] >= stop:
                return None
            reply = supervisor.server.receive(_GLANCE_S if glance else _TICK_S)
            now = supervisor.mailbox.progress()
            if reply is not None or now != seen:
                self._slowest_s = max(self._slowest_s, stalled_s)
            if reply is not None:
                break
            if glance:
                seen, glance = now, False
                continue
            seen, stalled_s = now, stalled_s + _TICK_S if now == seen else 0.0
            at, _, extra_s = now
            if extra_s and abilities(self.name).is_folder:
                note_building(_TICK_S)
            timeouts = min(1 + batch.cases[at].elements // ELEMS_PER_TIMEOUT, MOST_TIMEOUTS)
            timeouts *= _WATCHED_SLOWER if batch.jobs[at].watched else 1
            limit_s = max(self._timeout_s * timeouts, extra_s)
            allowed_s = min(limit_s, patience_s(timeouts, bool(extra_s), self._slowest_s))
            if stalled_s >= allowed_s:
                supervisor.server.abort()
                step = "a compile took over" if extra_s else "no result after"
                waited_s = min(stalled_s, limit_s)
                message = f"{step} {waited_s:g} s; stopped{supervisor.dumped_place()}"
                if stalled_s < limit_s:
                    self._busy = False
                    raise Unanswered(batch.cases[at], message)
                return at, Finding("hang", message, TIMEOUT_SITES[bool(extra_s)])
        if reply == SPENT:
            supervisor.server.abort()
            return now[0], None
        if not isinstance(reply, Died):
            self._busy = False
            return None
        at = supervisor.mailbox.progress()[0]
        how = ending(reply.status)
        site = how + supervisor.dumped_place()
        hint = f"; {_GUARD_HINTS[batch.jobs[at].side]}" if how in ("SIGSEGV", "SIGBUS") else ""
        return at, Finding("crash", f"the process ended with {site}{hint}", site)

    def _with_reach(self, runs: list[Run], batch: _Batch, entry: range) -> list[Run]:
        mailbox = self._supervisor.mailbox
        if any(marks := [mailbox.read_marks(batch.jobs[at]) for at in entry]):
            runs[0] = replace(runs[0], **reach.read(marks)._asdict())
        return runs

    def _runs(self, batch: _Batch, entry: range) -> list[Run]:
        mailbox = self._supervisor.mailbox
        memory = mailbox.memory
        runs: list[Run] = []
        previous = None
        for at in entry:
            job = batch.jobs[at]
            remark, _, site = mailbox.read_remark(job).partition(THEN_SITE)
            if memory[job.note_start_bytes] == NOTED:
                note = mailbox.read_note(job)
                if isinstance(note, InputError):
                    raise InputError(f"target {self.name}: {note}")
                kept = runs if self._passes else []
                return [*kept, Run(note, remark=remark)]
            if memory[job.note_start_bytes] != DONE:
                return [Run(Declined("not run: an earlier case of its batch hung"))]
            raws = [
                bytes(memory[s.start_bytes : s.start_bytes + s.size_bytes]) for s in job.outputs
            ]
            if raws != previous:
                outputs = {
                    slot.name: np.ndarray(slot.shape, DTYPES[slot.dtype], raw)
                    for slot, raw in zip(job.outputs, raws, strict=True)
                }
                plan = (_SECOND_RUN,) if runs and not self._passes else ()
                runs.append(Run(outputs, plan=plan, remark=remark, site=site))
            previous = raws
        return runs
