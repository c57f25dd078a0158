"""What a tiling has done with the shapes that it was asked about."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from math import prod

from strideproof.models.ir.case import Case
from strideproof.models.ir.outcome import Finding, Run
from strideproof.strategies.choose import Choose
from strideproof.verify.campaign.plan.probe_form import ProbeForm
from strideproof.verify.targets.folder_options import FolderOptions
from strideproof.verify.targets.reach import KEY, TILE
from strideproof.verify.targets.single_values import without_single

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
    # Growth; a view or an empty tensor, which the layer above may filter out; growth by more work.
    drawbacks: tuple[bool, bool, bool]
    form: ProbeForm
    keys: tuple[str, ...]
    signs: Sequence[int]

    @classmethod
    def of(cls, case: Case, run: Run, chip: FolderOptions) -> "Probe":
        """Half of a huge number may well look negative, so a grown probe is never suspect."""
        form, tags = ProbeForm.of(case, chip), sorted(run.reached)
        outcomes = ((place, had < other) for place, had, other in run.compared if place != TILE)
        suspect = (sign for sign in run.signs if sign < 0 and not form.grown)
        paths = (*tags, *outcomes, *suspect) if run.signs else ()
        keys = tuple(tag for tag in tags if tag.startswith(KEY))
        signs = [sign for sign in run.signs if sign >= 0]
        is_plain = not has_views(case, chip) and all(one.size for one in case.inputs.values())
        drawbacks = bool(form.grown), not is_plain, "more work" in (form.grown or "")
        return cls(case, run.compared, largest(case), paths, drawbacks, form, keys, signs)

    @property
    def cost(self) -> tuple[tuple[bool, ...], int]:
        return self.drawbacks, self.elements


@dataclass(slots=True)
class Takers:
    """Of the `count` probes that have something in common: the smallest, and a few others.

    Only those with the fewest drawbacks count.
    """

    smallest: Probe
    count: int = 0
    held: list[Probe] = field(default_factory=list)

    def add(self, choose: Choose, probe: Probe) -> None:
        if (own := probe.drawbacks) != (least := self.smallest.drawbacks):
            if own > least:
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

    def __init__(self, chip: FolderOptions) -> None:
        self._chip = chip
        self.paths: dict[Hashable, Takers] = {}
        self.plans: dict[Hashable, Takers] = {}
        self.failures: dict[Hashable, Takers] = {}
        self.operands: dict[int, tuple[set[int], set[int]]] = defaultdict(lambda: (set(), set()))

    def ask(self, choose: Choose, tiling: Tiling, cases: Sequence[Case]) -> list[Probe]:
        probes = []
        for case, run in zip(cases, tiling(cases) if cases else (), strict=True):
            probes.append(probe := Probe.of(case, run, self._chip))
            sites = [run.result.site] if isinstance(run.result, Finding) else []
            signs = () if probe.form.grown else run.signs
            groups = ((self.paths, probe.paths), (self.plans, signs), (self.failures, sites))
            for group, names in groups:
                for name in names:
                    (group.get(name) or group.setdefault(name, Takers(probe))).add(choose, probe)
            for place, *pair in probe.compared if probe.paths else ():
                for seen, number in zip(self.operands[place], pair, strict=True):
                    seen.update([number] * (len(seen) < 3))
        return probes

    def count(self, path: Hashable) -> int:
        return self.paths[path].count if path in self.paths else 0


def has_views(case: Case, chip: FolderOptions) -> bool:
    return not all(one.is_row_major for one in without_single(case, chip.singles).inputs.values())


def largest(case: Case) -> int:
    return max(prod(one.shape) for one in case.types.values())
