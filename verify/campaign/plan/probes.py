"""What a tiling has done with the shapes that it was asked about."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from math import prod

from strideproof.models.ir.case import Case
from strideproof.models.ir.outcome import Finding, Run
from strideproof.strategies.choose import Choose
from strideproof.verify.targets.reach import TILE

Tiling = Callable[[Sequence[Case]], Sequence[Run]]

_MOST_HELD = 8


@dataclass(frozen=True, slots=True, eq=False)
class Probe:
    """A case without values. Each of its `paths` is the tag of a key or line, a suspect sign, or
    a comparison's place with its outcome. It has none if the tiling gave no plan."""

    case: Case
    compared: Sequence[tuple[int, int, int]]
    elements: int
    paths: tuple[Hashable, ...]
    is_plain: bool  # it has no view and no empty tensor, which the layer above may filter out

    @classmethod
    def of(cls, case: Case, run: Run) -> "Probe":
        outcomes = ((place, had < other) for place, had, other in run.compared if place != TILE)
        paths = (*sorted(run.reached), *outcomes, *(sign for sign in run.signs if sign < 0))
        is_plain = all(one.size and one.is_row_major for one in case.inputs.values())
        return cls(case, run.compared, largest(case), paths if run.signs else (), is_plain)


@dataclass(slots=True)
class Takers:
    """Of the `count` probes that have something in common: the smallest, and a few others.

    Once one is plain, only those count.
    """

    smallest: Probe
    count: int = 0
    held: list[Probe] = field(default_factory=list)

    def add(self, choose: Choose, probe: Probe) -> None:
        if probe.is_plain != self.smallest.is_plain:
            if not probe.is_plain:
                return
            self.smallest, self.count, self.held = probe, 0, []
        self.count += 1
        if probe.elements < self.smallest.elements:
            self.smallest = probe
        if len(self.held) < _MOST_HELD:
            self.held.append(probe)
        elif choose.chance(2 * _MOST_HELD / self.count):
            self.held[self.count % _MOST_HELD] = probe

    def cheap(self, choose: Choose, among: int) -> Probe:
        some = (choose.pick([self.smallest, *self.held]) for _ in range(among))
        return min(some, key=lambda one: one.elements)


class Probes:
    """By path, by the signs of their plans, and by the site at which the tiling failed.

    `operands` has, for each place, the first few numbers that each side of its comparison had.
    """

    def __init__(self) -> None:
        self.paths: dict[Hashable, Takers] = {}
        self.plans: dict[Hashable, Takers] = {}
        self.failures: dict[Hashable, Takers] = {}
        self.operands: dict[int, tuple[set[int], set[int]]] = defaultdict(lambda: (set(), set()))

    def ask(self, choose: Choose, tiling: Tiling, cases: Sequence[Case]) -> list[Probe]:
        probes = []
        for case, run in zip(cases, tiling(cases) if cases else (), strict=True):
            probes.append(probe := Probe.of(case, run))
            sites = [run.result.site] if isinstance(run.result, Finding) else []
            groups = ((self.paths, probe.paths), (self.plans, run.signs), (self.failures, sites))
            for group, names in groups:
                for name in names:
                    (group.get(name) or group.setdefault(name, Takers(probe))).add(choose, probe)
            for place, *pair in probe.compared if probe.paths else ():
                for seen, number in zip(self.operands[place], pair, strict=True):
                    seen.update([number] * (len(seen) < 3))
        return probes

    def count(self, path: Hashable) -> int:
        return self.paths[path].count if path in self.paths else 0


def largest(case: Case) -> int:
    return max(prod(one.shape) for one in case.types.values())
