"""A search on an operator's tiling alone, for the cases that are worth a run of its kernel.

A tiling needs shapes and no values, so a probe of any size costs a fraction of a small case. Each
generation varies the probes that took rare paths, mostly so as to turn a comparison that has gone
one way so far. The kernel then gets one cheap probe for each path, and for each kind of plan.
A few more are long enough for a core to use each of its buffers again.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from math import prod

from strideproof.models.ir.case import Case
from strideproof.models.ir.errors import BrokenReference, CaseError
from strideproof.models.ir.outcome import Finding, Run
from strideproof.models.ir.settings import Machine
from strideproof.strategies import thresholds
from strideproof.strategies.choose import Choose
from strideproof.strategies.domain import Domain
from strideproof.strategies.draw import one_op, sizes
from strideproof.strategies.draw.refill import refill
from strideproof.verify.campaign.plan.chip_sizes import drawn_machine
from strideproof.verify.targets.folder_options import FolderOptions
from strideproof.verify.targets.reach import KEY, TILE

Tiling = Callable[[Sequence[Case]], Sequence[Run]]

_GENERATIONS, _PROBES = 16, 24
_FRESH_SHARE = 0.08
_FIRST_ELEMS = (32, 256, 256, 2048, 2048, 1 << 14)
_WAYS = (("aimed", 12), ("anywhere", 2), ("alone", 2), ("machine", 3), ("dtypes", 1.5))
_MOST_CASES = 96
_USUAL_ELEMS = 1 << 15  # larger cases run the less often the more they cost
_NEWS_ELEMS = 3 << 20  # in all, for those that reach new code
_NEWS_WEIGHT = 4
_LONG_PROBES, _LONG_CASES, _MOST_LONG_ELEMS = 32, 5, 1 << 20


@dataclass(frozen=True, slots=True, eq=False)
class _Probe:
    case: Case
    compared: Sequence[tuple[int, int, int]]
    elements: int
    affordable: bool


class Scout:
    """`known` are the tags of the lines and keys that the campaign has reached.

    It leaves views, empty tensors and negative axes to the shards that are drawn.
    """

    def __init__(
        self, choose: Choose, domain: Domain, chip: FolderOptions, known: frozenset[str]
    ) -> None:
        self._choose, self._chip, self._known = choose, chip, known
        least = max(1, domain.min_size)
        self._domain = replace(domain, layouts=("contiguous",), negative_axes=False, min_size=least)
        # A path is a tag, a suspect sign, or a comparison's place with its outcome.
        self._paths: dict[Hashable, list[_Probe]] = defaultdict(list)
        self._plans: dict[int, list[_Probe]] = defaultdict(list)
        self._failures: dict[str, list[_Probe]] = defaultdict(list)
        self._operands: dict[int, tuple[set[int], set[int]]] = defaultdict(lambda: (set(), set()))
        self._aimed: Counter[int] = Counter()

    def cases(self, tiling: Tiling, parents: Sequence[Case]) -> Iterator[Case]:
        """The most promising come first."""
        drafts = [one for one in parents if one.only_node and one.only_node.family == "indexed"]
        for _ in range(_GENERATIONS):
            rare = self._rare()
            for _ in range(_PROBES):
                with suppress(CaseError, BrokenReference):
                    if rare and not self._choose.chance(_FRESH_SHARE):
                        drafts.append(self._varied(self._cheap(self._choose.weighted(rare), 2)))
                    else:
                        drafts.append(self._fresh())
            for case, run in zip(drafts, tiling(drafts), strict=True):
                self._note(case, run)
            drafts = []
        chosen = [self._widened(tiling, probe) for probe in self._chosen()]
        chosen[_LONG_CASES:_LONG_CASES] = self._long(tiling)
        for case in chosen:
            with suppress(CaseError, BrokenReference):
                made = refill(self._choose, self._domain, case)
                yield from [made] * self._domain.admits(made)

    def _widened(self, tiling: Tiling, probe: _Probe) -> Case:
        """A dear path is seldom run twice, and an axis of size 1 would hide its wrong offsets."""
        case, sizes = probe.case, thresholds.free_sizes(probe.case)
        for name in (name for name, size in sizes.items() if size == 1 and not probe.affordable):
            with suppress(CaseError, BrokenReference):
                wider = thresholds.resized(self._choose, self._domain, case, {name: 3})
                wider = replace(wider, machine=case.machine)
                if _largest(wider) <= probe.elements:
                    before, after = tiling([case, wider])
                    case = wider if before.reached <= after.reached else case
        return case

    def _long(self, tiling: Tiling) -> list[Case]:
        """Each with other keys or another long axis. Few cores and a small UB keep them cheap."""
        choose, chip, rare, drafts = self._choose, self._chip, self._rare(), []
        domain = replace(
            self._domain, max_elements=min(self._domain.max_elements, _MOST_LONG_ELEMS)
        )
        for _ in range(_LONG_PROBES if rare else 0):
            case = self._cheap(choose.weighted(rare), 2).case
            roomy = min(chip.least_ub_bytes + (32 << 10), chip.ub_bytes)
            machine = Machine(choose.pick((1, 2)), choose.pick((roomy, chip.ub_bytes)))
            size_bytes = machine.cores * machine.ub_bytes * choose.pick((2, 3, 4)) // 2
            for name in choose.shuffled(thresholds.free_sizes(case))[:1]:
                with suppress(CaseError, BrokenReference):
                    moved = thresholds.filling(choose, case, name, size_bytes)
                    made = thresholds.resized(choose, domain, case, moved)
                    drafts.append((name.partition(".")[0], replace(made, machine=machine)))
        kinds = {
            (name, *sorted(tag for tag in run.reached if tag.startswith(KEY))): case
            for (name, case), run in zip(drafts, tiling([one for _, one in drafts]), strict=True)
            if run.signs
        }
        return choose.shuffled(kinds.values())[:_LONG_CASES]

    def _note(self, case: Case, run: Run) -> None:
        elements = _largest(case)
        affordable = self._choose.chance(_USUAL_ELEMS / (elements + 1))
        probe = _Probe(case, run.compared, elements, affordable)
        if isinstance(run.result, Finding):  # its like may be slow to fail, so it is not varied
            self._failures[run.result.site].append(probe)
        if not run.signs:
            return
        for tag in sorted(run.reached):
            self._paths[tag].append(probe)
        for place, had, other in run.compared:
            if place != TILE:
                self._paths[place, had < other].append(probe)
                ours, theirs = self._operands[place]
                ours.add(had)
                theirs.add(other)
        for sign in run.signs:
            (self._paths if sign < 0 else self._plans)[sign].append(probe)

    def _is_news(self, path: Hashable) -> bool:
        return isinstance(path, int) or (isinstance(path, str) and path not in self._known)

    def _rare(self) -> list[tuple[Sequence[_Probe], float]]:
        """The sets of probes that share a path, each with the odds of being varied."""
        odds: dict[tuple[_Probe, ...], float] = {}
        for path, probes in self._paths.items():
            weight = (_NEWS_WEIGHT if self._is_news(path) else 1) / len(probes)
            alike = tuple(probes)
            odds[alike] = max(weight, odds.get(alike, 0))
        return list(odds.items())

    def _cheap(self, probes: Sequence[_Probe], among: int) -> _Probe:
        return min((self._choose.pick(probes) for _ in range(among)), key=lambda one: one.elements)

    def _fresh(self) -> Case:
        choose, domain = self._choose, self._domain
        case = one_op.structure(choose, domain, choose.pick(domain.ops), choose.pick(_FIRST_ELEMS))
        return replace(case, machine=drawn_machine(choose, self._chip))

    def _varied(self, parent: _Probe) -> Case:
        choose, domain, case = self._choose, self._domain, parent.case
        free = thresholds.free_sizes(case)
        way = choose.weighted(_WAYS) if free else "machine"
        if way == "machine":
            return replace(case, machine=drawn_machine(choose, self._chip))
        moved: dict[str, int] = {}
        if way == "aimed" and (aim := self._aim(parent)):
            moved = thresholds.onto(choose, case, *aim)
        elif way != "dtypes":
            name = choose.pick(list(free))
            moved = {name: sizes.edge(choose, domain, 1, max(2048, 4 * free[name]))}
        if way == "alone":
            moved = {name: choose.pick((1, 1, 1, 1, 2)) for name in free} | moved
        elif moved and choose.chance(0.2):  # which makes room
            moved = {choose.pick(list(free)): choose.pick((1, 2, 2, 3))} | moved
        made = thresholds.resized(choose, domain, case, moved, way == "dtypes")
        return replace(made, machine=case.machine)

    def _aim(self, parent: _Probe) -> tuple[int, int] | None:
        """A number that the tiling had, and what to make of it. Constants are seldom tried."""
        choose, aims = self._choose, []
        tiles = [length for place, _, length in parent.compared if place == TILE]
        if tiles and choose.chance(0.2):
            return 0, choose.pick(tiles)
        for place, had, other in parent.compared:
            if place != TILE:
                turned = len(self._paths.get((place, had > other), ()))
                odds = 1 / (2 + turned) / (2 + self._aimed[place])
                sides = zip(self._operands[place], ((had, other), (other, had)), strict=True)
                aims += [((place, pair), odds * min(len(seen) - 0.98, 2)) for seen, pair in sides]
        if not aims:
            return None
        place, pair = choose.weighted(aims)
        self._aimed[place] += 1
        return pair

    def _rank(self, path: Hashable) -> tuple[bool, bool, bool, int]:
        """What is suspect, then new keys, then other new code, and the rarer the sooner."""
        is_key = str(path).startswith(KEY)
        return (
            not self._is_news(path),
            not isinstance(path, int),
            not is_key,
            len(self._paths[path]),
        )

    def _chosen(self) -> Iterator[_Probe]:
        paths = sorted(self._paths, key=self._rank)
        wanted = [(self._is_news(path), self._paths[path]) for path in paths]
        wanted += [(False, probes) for probes in self._failures.values()]
        wanted += [(False, probes) for probes in self._choose.shuffled(self._plans.values())]
        taken: set[_Probe] = set()
        room = _NEWS_ELEMS
        for is_news, probes in wanted:
            if len(taken) < _MOST_CASES and taken.isdisjoint(probes):
                probe = self._cheap(probes, 8 if is_news else 3)
                if probe.affordable or (is_news and probe.elements <= room):
                    room -= probe.elements * (not probe.affordable)
                    taken.add(probe)
                    yield probe


def _largest(case: Case) -> int:
    return max(prod(one.shape) for one in case.types.values())
