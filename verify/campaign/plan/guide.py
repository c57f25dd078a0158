"""A search that the target's own decisions steer, within one shard.

A goal is a way that some place in the code has not gone. For each, the guide takes a case that
reaches the place and changes one thing: where integers were compared, the quantity behind them.
Cases come in generations, and one depends only on what earlier generations reported.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from heapq import nsmallest
from itertools import count, islice, takewhile
from math import sqrt

from strideproof.models.ir.case import Case
from strideproof.models.ir.errors import BrokenReference, CaseError
from strideproof.strategies import mutate, nearby
from strideproof.strategies.choose import Choose
from strideproof.strategies.domain import Domain
from strideproof.strategies.quantities import LONG, with_value
from strideproof.strategies.thresholds import free_sizes
from strideproof.strategies.traits import layout_of
from strideproof.verify import decisions
from strideproof.verify.campaign.plan.compared_values import (
    SMALL,
    ComparedValue,
    Side,
    WatchedCase,
    dividend,
)
from strideproof.verify.campaign.plan.schedule import SHARD_CASES
from strideproof.verify.decisions import DIVISION, EQUAL, GREATER, LESS, Decision, site_of
from strideproof.verify.results import Verdict

GENERATION_CASES = 16
_WAYS = (("goal", 5), ("both", 1.7), ("rare", 2.5), ("long", 0.8), ("fresh", 1))
_SMALL_ELEMS, _USUAL_ELEMS = 1 << 11, 1 << 15
# Larger cases share these in a shard: those that are sure to meet a threshold, and all others.
_THRESHOLD_ELEMS, _SPARE_ELEMS = 5 << 20, 2 << 20
_MOST_ELEMS = 5 << 19
_SIDES: tuple[Side, ...] = ("left", "right")
_PAST = {LESS: -1, EQUAL: 0, GREATER: 1}
_MOST_DETOURS = 4
_LEAST_WORTH = 0.2
_MEETINGS = 4  # close a goal: the first case to meet it is often too plain to show a fault
_UNMET, _MOST_TRIES = "?", 12
_THRESHOLDS = f"{decisions.BRANCH}thresholds"
_PATIENCE = 8  # after so many tries at a goal, half are steps at random
_NARROW_BITS = (7, 8, 11, 15, 16, 16)  # what 8 and 16 bits count to, as an integer or a float
_NUMERIC = LESS | EQUAL | GREATER | DIVISION
_RESTS = {decisions.WHOLE: 0, decisions.ONE_OVER: 1, decisions.ONE_SHORT: -1, decisions.RAGGED: 2}

Goal = tuple[int, int]  # a place and a way
Draft = tuple[Case, int | None]  # and how many elements it is worth, unless it meets a threshold


def is_promising(known: Mapping[str, int]) -> bool:
    """Whether some goal is still open that few shards have tried."""
    unmet = ((tag.removesuffix(_UNMET), n) for tag, n in known.items() if tag.endswith(_UNMET))
    return any(tries < _MOST_TRIES and tag not in known for tag, tries in unmet)


def _shared_by_site(odds: Mapping[Goal, float]) -> dict[Goal, float]:
    """A comparison in a loop, or with a list, has many places, which are mostly much alike."""
    places = Counter(map(site_of, {place for place, _ in odds}))
    return {goal: odd / places[site_of(goal[0])] for goal, odd in odds.items()}


class Guide:
    """`known` counts the campaign's cases for each tag. `note` must get the verdicts in order.

    Unless calls are `cheap`, a long case may take as long as a hundred others. So it waits for the
    second half of the shard, unless a comparison asks for it.
    """

    def __init__(
        self, choose: Choose, domain: Domain, known: Mapping[str, int], cheap: bool
    ) -> None:
        self._long_from = 0 if cheap else SHARD_CASES // 2
        self._choose, self._domain, self._known = choose, domain, known
        self._at: dict[int, list[WatchedCase]] = defaultdict(list)
        self._went: dict[Goal, list[WatchedCase]] = defaultdict(list)
        self._open: dict[Goal, None] = {}
        self._operands: dict[tuple[int, Side, int], ComparedValue] = {}
        self._aims: dict[Case, tuple[WatchedCase, int]] = {}  # the parent, and the place aimed at
        self._detours: list[tuple[WatchedCase, Goal]] = []
        self._made: set[str] = set()
        self._steered: set[Case] = set()
        self._shallow: set[int] = set()  # the sites that a fresh case has reached
        self._kin: Counter[object] = Counter()  # by family
        self._tried: Counter[Goal] = Counter()
        self._threshold_elems, self._spare_elems = _THRESHOLD_ELEMS, _SPARE_ELEMS

    def cases(self, parents: Sequence[Case], fresh: Iterator[Case]) -> Iterator[Case]:
        parents = [one for one in parents if self._domain.admits(one)]
        self._steered.update(parents)
        yield from parents
        made = len(parents)
        if parents:  # the rest of their generation cannot count on what they report
            yield from islice(fresh, -made % GENERATION_CASES)
            made += -made % GENERATION_CASES
        while made < SHARD_CASES:
            left = GENERATION_CASES - made % GENERATION_CASES
            varied = list(islice(self._generation(made), left)) if self._went else [None] * left
            yield from (case or next(fresh) for case in varied)
            made += left

    def note(self, verdict: Verdict | None) -> None:
        """A failing case is not varied, as its like would fail in the same way."""
        if verdict is None or verdict.failures:
            return
        every = (one for result in verdict.results for one in result.decisions)
        probe = WatchedCase(verdict.case, {one[0]: Decision(*one) for one in every})
        self._kin[probe.family] += 1
        for place, decision in probe.decided.items():
            if place not in self._at:
                goals = ((place, way) for way in decision.untaken)
                self._open.update((goal, None) for goal in goals if self._count(goal) < _MEETINGS)
            self._at[place].append(probe)
            for way in decision.taken:
                self._went[place, way].append(probe)
                if (place, way) in self._open and self._count((place, way)) >= _MEETINGS:
                    del self._open[place, way]
        if verdict.case not in self._steered:
            self._shallow.update(map(site_of, probe.decided))
        if aim := self._aims.pop(verdict.case, None):
            self._note_detour(probe, *aim)

    def unmet(self) -> dict[str, int]:
        """Counts for the campaign: the thresholds and deep goals that this shard did not get to."""
        # Faults gather around thresholds, so code that has any promises more once all are met.
        well_seen = (goal for goal in self._went if len(self._at[goal[0]]) >= GENERATION_CASES)
        tries = {_THRESHOLDS + _UNMET: 1} if any(map(self._is_threshold, well_seen)) else {}
        for place, way in self._open:
            worth = self._worth(place, way)
            if self._is_threshold((place, way)):
                tries[decisions.tag(place, way) + _UNMET] = 1
            elif site_of(place) not in self._shallow and worth > _LEAST_WORTH:
                tries[decisions.tag(place, way) + _UNMET] = _MOST_TRIES // (4 if worth > 1 else 2)
        return tries

    def _is_threshold(self, goal: Goal) -> bool:
        return not goal[1] & DIVISION and (self._constant(*goal) or 0) > SMALL

    def _note_detour(self, probe: WatchedCase, parent: WatchedCase, place: int) -> None:
        """A change may turn an earlier decision too, so that the place is not reached."""
        if place not in probe.decided:
            earlier = takewhile(lambda one: one.place != place, parent.decided.values())
            turned = [one for one in earlier if probe.decided.get(one.place, one).ways != one.ways]
            numeric = [(probe, (one.place, one.taken[0])) for one in turned if one.ways & _NUMERIC]
            self._detours += numeric[-1:]

    def _count(self, goal: Goal) -> int:
        return len(self._went.get(goal, ())) + self._known.get(decisions.tag(*goal), 0)

    def _operand(self, place: int, side: Side) -> ComparedValue:
        """It is worked out anew each time that the cases at its place have doubled."""
        probes = self._at[place]
        key = place, side, len(probes).bit_length()
        if key not in self._operands:
            self._operands[key] = ComparedValue(place, side, probes)
        return self._operands[key]

    def _worth(self, place: int, way: int) -> float:
        """A constant is a threshold. Where two things that both vary are compared, that is mostly
        a check of the input, which no valid case turns."""
        constant = self._constant(place, way)
        if constant is None:
            return _LEAST_WORTH if way & _NUMERIC else 1
        if way & DIVISION or constant < 2:
            return 2.5 if way == EQUAL else 0.7
        return 16 if way == EQUAL or constant >= LONG else 8

    def _constant(self, place: int, way: int) -> int | None:
        """The operand that has never changed, if there is one."""
        decision = self._at[place][0].decided[place]
        sides = _SIDES[bool(way & DIVISION) :] if way & _NUMERIC else ()
        fixed = (side for side in sides if self._operand(place, side).is_constant)
        return max((abs(getattr(decision, side)) for side in fixed), default=None)

    def _promise(self, goal: Goal) -> float:
        """A place that few cases come near lies deep."""
        decision = self._at[goal[0]][0].decided[goal[0]]
        met = sum(self._count((goal[0], way)) for way in (*decision.taken, *decision.untaken))
        return self._worth(*goal) / sqrt(met) / (3 + self._tried[goal]) / (1 + self._count(goal))

    def _generation(self, position: int) -> Iterator[Case | None]:
        """None stands for a fresh case."""
        choose = self._choose
        goals = _shared_by_site({goal: self._promise(goal) for goal in self._open})
        rare = {goal: self._worth(*goal) * self._count(goal) ** -1.3 for goal in self._went}
        rare = _shared_by_site(rare)
        detours, self._detours = choose.shuffled(self._detours)[:_MOST_DETOURS], []

        def draft(way: str) -> Draft:
            if detours:
                probe, goal = detours.pop()
                return self._aimed([probe], *goal, again=False)
            if way == "goal" and goals:
                goal = choose.weighted(goals.items())
                self._tried[goal] += 1
                return self._aimed(self._near(*goal), *goal)
            if way == "long" and position >= self._long_from:
                return self._lengthened(self._cheap(self._went[choose.pick(list(rare))]))
            if way == "both" and (pair := self._pair(rare)):
                one, other = pair
                probes = [probe for probe in self._went[one] if other[0] in probe.decided]
                return self._aimed(probes, *other, alone=True)
            one = choose.weighted(rare.items())
            return self._stepped(self._went[one], one[0])

        for attempt in count(1):
            if (way := choose.weighted(_WAYS)) == "fresh" or attempt > 8 * GENERATION_CASES:
                yield None
                continue
            with suppress(CaseError, BrokenReference):
                made, most_elems = draft(way)
                if self._affords(made.elements, most_elems) and self._domain.admits(made):
                    self._steered.add(made)
                    yield made

    def _near(self, place: int, way: int) -> Sequence[WatchedCase]:
        """Those that reach the place; half of the time only the ones that came closest."""

        def distance(probe: WatchedCase) -> int:
            return abs(probe.decided[place].left - probe.decided[place].right)

        probes = self._at[place]
        closest = way in _PAST and self._choose.chance(0.5)
        return nsmallest(4, reversed(probes), distance) if closest else probes

    def _lengthened(self, parent: WatchedCase) -> Draft:
        """A narrow integer overflows with no comparison to give it away."""
        choose = self._choose
        sizes = [one for one in parent.quantities.values() if len(one.names) == 1 == one.unit]
        if not sizes:
            return self._stepped([parent])
        size, limit = choose.pick(sizes), 1 << choose.pick(_NARROW_BITS)
        value = limit + choose.pick((1, 2, choose.integer(1, limit // 2), limit // 2))
        most = min(8 * limit, self._spare_elems // 3)
        # A case that is too dear is refused before it is filled.
        room = min(max(most, _USUAL_ELEMS), self._domain.max_elements)
        domain = replace(self._domain, max_elements=room)
        return with_value(choose, domain, parent.case, size, value), most

    def _pair(self, rare: Mapping[Goal, float]) -> tuple[Goal, Goal] | None:
        """Two rare ways that have seldom met. Code may need both, and branch on neither."""

        def appeal(goal: Goal) -> float:
            return self._worth(*goal) * sqrt(rare[goal])

        first = self._choose.weighted([(goal, appeal(goal)) for goal in rare])
        probes = set(self._went[first])
        decided = list(self._choose.pick(self._went[first]).decided.values())
        at = [one.place for one in decided].index(first[0])
        others = (
            ((one.place, way), 2 + abs(other - at))
            for other, one in enumerate(decided)
            if other != at and one.ways & _NUMERIC
            for way in one.untaken
        )
        odds = [
            (goal, appeal(goal) / apart / (1 + len(probes.intersection(self._went[goal]))))
            for goal, apart in others
            if goal in rare
        ]
        return (first, self._choose.weighted(odds)) if odds else None

    def _cheap(self, probes: Sequence[WatchedCase]) -> WatchedCase:
        """All small cases cost the same, and an empty one leads nowhere. Among equals, one with
        few kin wins, or else one parent's dtype and ranks would soon be in every case."""

        def cost(probe: WatchedCase) -> tuple[int, int]:
            is_empty = any(0 in one.shape for one in probe.case.types.values())
            elements = _MOST_ELEMS if is_empty else max(probe.case.elements, _SMALL_ELEMS)
            return elements.bit_length(), self._kin[probe.family]

        return min((self._choose.pick(probes) for _ in range(4)), key=cost)

    def _stepped(self, probes: Sequence[WatchedCase], place: int = 0, far: bool = False) -> Draft:
        """A step at random, or a `far` one to other ranks. It should still reach the `place`."""
        parent = self._cheap(probes)
        step = nearby.redrawn if far else nearby.step
        made = (step if parent.is_one_op else mutate.neighbour)(
            self._choose, self._domain, parent.case
        )
        if place:
            self._aims[made] = parent, place
        most_elems = min(4 * parent.case.elements, self._spare_elems // 4)
        return made, most_elems

    def _affords(self, elements: int, most: int | None) -> bool:
        if elements <= _USUAL_ELEMS:
            return True
        if most is None and elements <= min(_MOST_ELEMS, self._threshold_elems):
            self._threshold_elems -= elements
            return True
        if most and elements <= most:
            self._spare_elems -= elements
            return True
        return False

    def _aimed(
        self,
        probes: Sequence[WatchedCase],
        place: int,
        way: int,
        again: bool = True,
        alone: bool = False,
    ) -> Draft:
        """One of the probes, changed so that the place may go that way. Either operand may be the
        one that moves, unless it has never been seen to. If it moves `alone`, no size gives way."""
        choose = self._choose
        stuck = self._tried[place, way] / (self._tried[place, way] + _PATIENCE)
        if not way & _NUMERIC or choose.chance(stuck):
            return self._stepped(probes, place, choose.chance(stuck / 2))
        left, right = (self._operand(place, side) for side in _SIDES)
        odds = [
            (one, bias * (0.02 if one.is_constant else 4 if one.equals or one.divisions else 1))
            for one, bias in ((left, 6), (right, 1))
        ]
        moving = left if way & DIVISION else choose.weighted(odds)

        def wanted(probe: WatchedCase) -> int:
            _, _, whole, tile = probe.decided[place]
            if way == decisions.PART:
                return choose.integer(1, tile - 1)
            if way & DIVISION:
                return tile * max(1, whole // tile + choose.pick((0, 0, 1, 2))) + _RESTS[way]
            # A round step keeps the alignment that earlier decisions may have asked for.
            edge, past = (tile, _PAST[way]) if moving is left else (whole, -_PAST[way])
            return edge + past * choose.pick((1, 1, max(1, (edge & -edge) // 4)))

        if (moved := self._moved(moving, probes, wanted, alone)) is None:
            return self._stepped(probes)
        parent, made, exact = moved
        layouts = [(one.dtype, layout_of(one)) for one in made.inputs.values()]
        if (key := repr((place, way, layouts, made.nodes[0].attrs))) in self._made:
            return self._stepped(probes, place, choose.chance(0.3))
        self._made.add(key)
        if again:
            self._aims[made] = parent, place
        is_sure = exact and (not again or self._worth(place, way) > 1)
        return made, None if is_sure else self._spare_elems // 4

    def _moved(
        self,
        operand: ComparedValue,
        probes: Sequence[WatchedCase],
        wanted: Callable[[WatchedCase], int],
        alone: bool,
    ) -> tuple[WatchedCase, Case, bool] | None:
        """A probe, a case in which the operand may be as wanted, and whether that is no guess."""
        choose = self._choose
        exact = bool(operand.equals) and (operand.is_telling or choose.chance(0.6))
        if operand.divisions and choose.chance(0.5 if exact and operand.is_telling else 0.8):
            place, part = choose.weighted(operand.divisions)
            return self._moved(
                self._operand(place, "left"),
                [one for one in probes if place in one.decided],
                lambda probe: dividend(choose, probe.decided[place], part, wanted(probe)),
                alone,
            )
        if not (probes and (exact or operand.grows_with)):
            return None
        key = choose.weighted(operand.equals if exact else operand.grows_with)
        some = (self._cheap(probes) for _ in range(5))
        if not (parent := next((one for one in some if key in one.quantities), None)):
            return None
        value = wanted(parent) if exact else operand.guess(choose, parent, key, wanted(parent))
        quantity = parent.quantities[key]
        spared = free_sizes(parent.case).keys() - quantity.names if alone else parent.pinned
        made = with_value(choose, self._domain, parent.case, quantity, value, spared)
        return parent, made, operand.is_telling and (exact or bool(operand.slope(key)))
