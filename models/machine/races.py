"""Finding a race among the accesses made between two barriers.

The verdict depends on who touched what, never on the order in which the model happened to run
them, so a lost update is found even when this run got the right value.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.outcome import Touch
from strideproof.models.machine.lanes import THREAD_BITS, Lanes, describe_agent, spread
from strideproof.models.machine.runs import Runs

LOAD, STORE, COLLIDING_STORE, ATOMIC = 1, 2, 4, 8
_VERBS = {LOAD: "loads", STORE: "stores", COLLIDING_STORE: "stores", ATOMIC: "atomically updates"}
# Several agents may share an address only if all do the same one of these.
_SHAREABLE = (LOAD, COLLIDING_STORE, ATOMIC)
_CONFLICTS = np.array([kinds not in _SHAREABLE for kinds in range(16)])


class Access(NamedTuple):
    """One step. `cells` count in `width_bytes` from the allocation's start."""

    kind: int
    cells: Array
    width_bytes: int
    agent: Array
    threaded: bool


class RunAccess(NamedTuple):
    """One step in runs."""

    kind: int
    runs: Runs
    width_bytes: int
    lanes: Lanes

    def listed(self) -> Access:
        cells, agent = self.runs.listed(), self.lanes.agent
        cells = spread(cells, np.broadcast(cells, agent).shape)
        return Access(self.kind, cells, self.width_bytes, agent, self.lanes.threaded)


class Race(NamedTuple):
    byte: int
    sides: tuple[Touch, Touch]

    @property
    def description(self) -> str:
        return " while ".join(f"{side.who} {side.does} it" for side in self.sides)


def find_race(
    steps: Sequence[Access | RunAccess], size_bytes: int, between_cores: bool
) -> Race | None:
    """Two conflicting accesses by different cores, or else by different threads."""
    kinds = {step.kind for step in steps}
    if not kinds or (len(kinds) == 1 and STORE not in kinds):
        return None
    in_runs = [step for step in steps if isinstance(step, RunAccess)]
    if len(in_runs) == len(steps) and _kept_apart(in_runs):
        return None
    log = [step.listed() if isinstance(step, RunAccess) else step for step in steps]
    alone = all(access.agent.size == 1 for access in log)
    if alone and len({access.agent.item() for access in log}) == 1:
        return None
    width = min(access.width_bytes for access in log)
    shift = THREAD_BITS if between_cores else 0
    log = [_split(access, width) for access in log]

    # Each cell keeps one of its visitors; whoever then reads back another has shared it.
    visitor = np.empty(size_bytes // width, np.int32)
    for access in log:
        visitor[access.cells] = access.agent
    shared = []
    for access in log:
        others = visitor.take(access.cells) ^ access.agent
        others = others >> shift if shift else others
        if np.count_nonzero(others):
            shared.append(access.cells[others != 0])
    if not shared:
        return None

    seen = np.zeros(visitor.size, np.uint8)
    for access in log:
        seen[access.cells] |= access.kind
    suspects = np.concatenate(shared)
    racing = suspects[_CONFLICTS[seen[suspects]]]
    if not racing.size:
        return None
    cell = int(racing.min())
    return Race(cell * width, _sides(log, cell, shift))


def _kept_apart(log: Sequence[RunAccess]) -> bool:
    """Whether runs overlap only where one core itself makes them all."""
    columns = []
    for _, runs, width, lanes in log:
        first = runs.first.reshape(-1) * width
        owner = spread(-1 if lanes.threaded else lanes.agent, runs.first.shape).reshape(-1)
        columns.append((first, first + runs.length * width, owner))
    first, stop, owner = map(np.concatenate, zip(*columns, strict=True))
    if np.any(first[1:] < first[:-1]):
        order = np.argsort(first, kind="stable")
        first, stop, owner = first[order], stop[order], owner[order]
    overlaps = np.flatnonzero(first[1:] < np.maximum.accumulate(stop[:-1]))
    earlier, later = owner[overlaps], owner[overlaps + 1]
    return not np.any((earlier != later) | (later < 0))


def _split(access: Access, width_bytes: int) -> Access:
    parts = access.width_bytes // width_bytes
    if parts == 1:
        return access
    cells = access.cells[..., None].astype(np.int64) * parts + np.arange(parts)
    return access._replace(cells=cells, width_bytes=width_bytes, agent=access.agent[..., None])


def _sides(log: Sequence[Access], cell: int, shift: int) -> tuple[Touch, Touch]:
    visits = dict.fromkeys(
        (int(agent), access.kind, access.threaded)
        for access in log
        for agent in np.unique(spread(access.agent, access.cells.shape)[access.cells == cell])
    )
    pair = next(
        (first, second)
        for first in sorted(visits, key=lambda visit: visit[1] != STORE)
        for second in visits
        if first[0] >> shift != second[0] >> shift and _CONFLICTS[first[1] | second[1]]
    )
    one, other = (Touch(describe_agent(who, threaded), _VERBS[how]) for who, how, threaded in pair)
    return one, other
