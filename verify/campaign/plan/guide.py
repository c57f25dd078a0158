"""A search that the target's own decisions steer, within one shard.

A goal is a way that some place in the code has not gone. For each, the guide takes a case that
reaches the place and changes one thing: where integers were compared, the quantity behind them.
Cases come in generations, and one depends only on what earlier generations reported.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from math import sqrt

from strideproof.models.ir.case import Case
from strideproof.models.ir.errors import BrokenReference, CaseError
from strideproof.strategies import mutate, nearby
from strideproof.strategies.choose import Choose
from strideproof.strategies.domain import Domain
from strideproof.strategies.quantities import Key, Quantity, quantities, with_value
from strideproof.verify import decisions
from strideproof.verify.campaign.plan.schedule import SHARD_CASES
from strideproof.verify.decisions import DIVISION, EQUAL, GREATER, LESS, Decision
from strideproof.verify.results import Verdict

GENERATION_CASES = 16
_WAYS = (("goal", 6.5), ("rare", 3), ("fresh", 0.5))
_FIRST_FRESH = 32  # cases, where there are no parents
_USUAL_ELEMS = 1 << 15
_SPARE_ELEMS = 3 << 20  # in all, for larger cases
_MOST_ELEMS = 5 << 19
_WITNESSES = 10
_ATTEMPTS = 6
_RESTS = {decisions.WHOLE: 0, decisions.ONE_OVER: 1, decisions.ONE_SHORT: -1, decisions.RAGGED: 2}

Goal = tuple[int, int]  # a place and a way


@dataclass(eq=False)
class _Probe:
    case: Case
    decided: Mapping[int, Decision] = field(repr=False)

    @cached_property
    def quantities(self) -> dict[Key, Quantity]:
        return quantities(self.case) if _is_one_op(self.case) else {}


class Guide:
    """`known` counts the campaign's cases for each tag. `note` must get the verdicts in order."""

    def __init__(self, choose: Choose, domain: Domain, known: Mapping[str, int]) -> None:
        self._choose, self._domain, self._known = choose, domain, known
        self._at: dict[int, list[_Probe]] = defaultdict(list)
        self._went: dict[Goal, list[_Probe]] = defaultdict(list)
        self._open: dict[Goal, None] = {}
        self._tried: Counter[Goal] = Counter()
        self._spare_elems = _SPARE_ELEMS

    def cases(self, parents: Sequence[Case], fresh: Iterator[Case]) -> Iterator[Case]:
        yield from parents[:GENERATION_CASES]
        made = min(len(parents), GENERATION_CASES)
        while made < SHARD_CASES:
            goals, rare = self._goals(), self._rare()
            blind = not rare or (not parents and made < _FIRST_FRESH)
            count = GENERATION_CASES - made % GENERATION_CASES
            varied = [None if blind else self._varied(goals, rare) for _ in range(count)]
            yield from (case or next(fresh) for case in varied)
            made += count

    def note(self, verdict: Verdict | None) -> None:
        """A failing case is not varied, as its like would fail in the same way."""
        if verdict is None or verdict.failures:
            return
        every = (Decision(*one) for result in verdict.results for one in result.decisions)
        probe = _Probe(verdict.case, {one.place: one for one in every})
        for place, decision in probe.decided.items():
            if place not in self._at:
                goals = ((place, way) for way in decision.untaken)
                self._open.update((g, None) for g in goals if decisions.tag(*g) not in self._known)
            self._at[place].append(probe)
            for way in decision.taken:
                self._went[place, way].append(probe)
                self._open.pop((place, way), None)

    def _count(self, goal: Goal) -> int:
        return len(self._went.get(goal, ())) + self._known.get(decisions.tag(*goal), 0)

    def _goals(self) -> list[tuple[Goal, float]]:
        """Those that few cases come near are the deepest, and those tried least the likeliest."""
        odds = []
        for place, way in self._open:
            decision = self._at[place][0].decided[place]
            met = sum(self._count((place, one)) for one in (*decision.taken, *decision.untaken))
            odds.append(((place, way), 1 / sqrt(met) / (2 + self._tried[place, way])))
        return odds

    def _rare(self) -> list[tuple[list[_Probe], float]]:
        return [(probes, self._count(goal) ** -1.5) for goal, probes in self._went.items()]

    def _cheap(self, probes: Sequence[_Probe]) -> _Probe:
        return min((self._choose.pick(probes) for _ in "123"), key=lambda one: one.case.elements)

    def _varied(
        self, goals: list[tuple[Goal, float]], rare: list[tuple[list[_Probe], float]]
    ) -> Case | None:
        choose, domain = self._choose, self._domain
        for _ in range(_ATTEMPTS):
            way, made = choose.weighted(_WAYS), None
            if way == "fresh":
                return None
            with suppress(CaseError, BrokenReference):
                if way == "goal" and goals:
                    goal = choose.weighted(goals)
                    self._tried[goal] += 1
                    parent = self._cheap(self._at[goal[0]])
                    made = self._aimed(parent, *goal) if choose.chance(0.8) else None
                else:
                    parent = self._cheap(choose.weighted(rare))
                most = _MOST_ELEMS if made else max(_USUAL_ELEMS, 2 * parent.case.elements)
                step = nearby.step if _is_one_op(parent.case) else mutate.neighbour
                made = made or step(choose, domain, parent.case)
                if self._affords(made.elements, most) and domain.admits(made):
                    return made
        return None

    def _affords(self, elements: int, most: int) -> bool:
        if elements > _USUAL_ELEMS:
            if elements > min(most, self._spare_elems):
                return False
            self._spare_elems -= elements
        return True

    def _aimed(self, parent: _Probe, place: int, way: int) -> Case | None:
        """Either operand may be the one that moves, unless it has never been seen to."""
        choose, decision = self._choose, parent.decided[place]
        others = [one.decided[place] for one in self._witnesses(place)]
        _, ways, left, right = decision
        if ways & DIVISION:
            whole = right * max(1, left // right + choose.pick((0, 0, 1, 1, 2)))
            wanted = whole + _RESTS[way] if way in _RESTS else choose.integer(1, right - 1)
            return self._moved(parent, place, "left", wanted)
        if way not in (LESS, EQUAL, GREATER):
            return None
        past = {LESS: -1, EQUAL: 0, GREATER: 1}[way]
        moves = [any(one[side] != decision[side] for one in others) for side in (2, 3)]
        if choose.chance({(True, False): 0.97, (False, True): 0.03}.get((*moves,), 0.6)):  # type: ignore[arg-type]
            return self._moved(parent, place, "left", right + past)
        return self._moved(parent, place, "right", left - past)

    def _witnesses(self, place: int) -> list[_Probe]:
        probes = self._at[place]
        return probes[:: -(-len(probes) // _WITNESSES)]

    def _moved(
        self, parent: _Probe, place: int, side: str, wanted: int, depth: int = 0
    ) -> Case | None:
        """The parent, changed so that this operand of the place may become `wanted`."""
        choose, had = self._choose, getattr(parent.decided[place], side)
        seen = [(one, getattr(one.decided[place], side)) for one in self._witnesses(place)]
        odds = [
            (quantity, _share_equal(key, seen) ** 6)
            for key, quantity in parent.quantities.items()
            if quantity.value == had
        ]
        best = max((share for _, share in odds), default=0.0)
        sources = self._divisions(parent, seen, had) if depth < 3 else []
        if choose.chance(best * (0.6 if sources else 0.95)):
            return with_value(choose, self._domain, parent.case, choose.weighted(odds), wanted)
        if sources and choose.chance(0.9):
            (inner, _, whole, tile), part = choose.pick(sources)
            if part == "rest":
                total = whole - had + wanted + tile * choose.pick((0, 0, 0, 1, 2))
            else:
                total = whole + (wanted - had) * tile if choose.chance(0.5) else wanted * tile
            return self._moved(parent, inner, "left", total, depth + 1)
        return self._scaled(parent, seen, had, wanted)

    def _divisions(
        self, parent: _Probe, seen: Sequence[tuple[_Probe, int]], had: int
    ) -> list[tuple[Decision, str]]:
        """Those whose quotient or remainder the operand has been, in most cases."""

        def gives(one: Decision | None, part: str, value: int) -> bool:
            return one is not None and value == _PARTS[part](one.left, one.right)

        return [
            (one, part)
            for one in parent.decided.values()
            if one.ways & DIVISION
            for part in _PARTS
            if gives(one, part, had)
            and sum(gives(p.decided.get(one.place), part, v) for p, v in seen) > 0.8 * len(seen)
        ]

    def _scaled(
        self, parent: _Probe, seen: Sequence[tuple[_Probe, int]], had: int, wanted: int
    ) -> Case | None:
        """The operand is some function of the case. Move a size with which it has grown."""
        choose = self._choose
        sizes = [(k, q) for k, q in parent.quantities.items() if q.kind == "size" and q.unit == 1]
        if not sizes:
            return None
        tried = [choose.pick(sizes) for _ in range(8)]
        key, size = choose.weighted(
            (one, _share_ordered(one[0], seen) ** 8 + 1e-6) for one in tried
        )
        known = [(p.quantities[key].value, value) for p, value in seen if key in p.quantities]
        slopes = [
            (q - size.value) / (v - had) for q, v in known if (q - size.value) * (v - had) > 0
        ]
        way = choose.weighted((("line", 4 * bool(slopes)), ("ratio", 3 * (had > 0)), ("any", 3)))
        if way == "line":
            value = size.value + round((wanted - had) * choose.pick(slopes))
        elif way == "ratio":
            value = size.value * wanted // had + choose.pick((0, 0, 0, 1))
        else:  # in steps of a tile that nothing shows
            value = size.value + (wanted - had) * (1 << choose.integer(0, 9))
        return with_value(choose, self._domain, parent.case, size, value) if value > 0 else None


_PARTS = {
    "rest": lambda whole, tile: whole % tile,
    "down": lambda whole, tile: whole // tile,
    "up": lambda whole, tile: -(-whole // tile),
}


def _is_one_op(case: Case) -> bool:
    return case.only_node is not None and case.nodes[0].family == "indexed"


def _share_equal(key: Key, seen: Sequence[tuple[_Probe, int]]) -> float:
    """A case that lacks the quantity has it as an empty product."""
    values = (one.value if (one := probe.quantities.get(key)) else 1 for probe, _ in seen)
    return sum(value == had for value, (_, had) in zip(values, seen, strict=True)) / len(seen)


def _share_ordered(key: Key, seen: Sequence[tuple[_Probe, int]]) -> float:
    """How often the operand does not fall, or move at all, where the quantity does not."""
    points = sorted((one.value if (one := p.quantities.get(key)) else 1, v) for p, v in seen)
    steps = list(pairwise(points))
    kept = sum(v <= w and (q < r or v == w) for (q, v), (r, w) in steps)
    return (1 + kept) / (1 + len(steps))
