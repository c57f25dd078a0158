"""What an integer that a target compared stands for, as far as several cases show it."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice, pairwise
from math import inf
from typing import Literal

from strideproof.models.ir.case import Case
from strideproof.strategies.choose import Choose
from strideproof.strategies.quantities import Key, Quantity, quantities
from strideproof.verify.decisions import DIVISION, EQUAL, WHOLE, Decision

Side = Literal["left", "right"]
_Points = tuple[tuple[int, int], ...]  # a size and an operand, in each witness
_WITNESSES = 8
SMALL = 8  # a number up to this is mostly a rank or a width, and equals many things by chance
_LEAST_SHARE = 0.7  # of the witnesses, for which an explanation must hold
_OFTEN_ASKED = ("width", "rank", "attribute")
_PARTS: dict[str, Callable[[int, int], int]] = {
    "rest": lambda whole, tile: whole % tile,
    "down": lambda whole, tile: whole // tile,
    "up": lambda whole, tile: -(-whole // tile),
}


@dataclass(eq=False)
class WatchedCase:
    """A case that has run, and its decisions by place."""

    case: Case
    decided: Mapping[int, Decision]

    @cached_property
    def is_one_op(self) -> bool:
        return self.case.only_node is not None and self.case.nodes[0].family == "indexed"

    @cached_property
    def family(self) -> tuple[str, int]:
        first = next(iter(self.case.inputs.values()))
        return first.dtype, len(first.shape)

    @cached_property
    def quantities(self) -> dict[Key, Quantity]:
        return quantities(self.case) if self.is_one_op else {}

    @cached_property
    def keys_by_value(self) -> Mapping[int, list[Key]]:
        keys = defaultdict[int, list[Key]](list)
        for key, quantity in self.quantities.items():
            keys[quantity.value].append(key)
        return keys

    @cached_property
    def sizes(self) -> dict[Key, int]:
        """In elements."""
        held = self.quantities.items()
        return {key: one.value for key, one in held if one.unit == 1 and one.kind == "size"}

    @cached_property
    def pinned(self) -> set[str]:
        """The sizes behind an equality or whole tiles, which a change of others should spare."""
        exact = (one for one in self.decided.values() if one.ways in (EQUAL, WHOLE))
        met = {one.left for one in exact if one.right > SMALL}
        keys = (key for value in met for key in self.keys_by_value.get(value, ()))
        return {name for key in keys for name in self.quantities[key].names}


class ComparedValue:
    """One side of one place. Its witnesses are probes in which it differs as far as can be.

    Unless it `is_telling`, it has only been one small number, which many things are by chance.
    """

    def __init__(self, place: int, side: Side, probes: Sequence[WatchedCase]) -> None:
        self.place, self.side = place, side
        firsts: dict[int, WatchedCase] = {}  # early ones serve many places, and are measured once
        for one in probes:
            firsts.setdefault(self.of(one), one)
        distinct = list(firsts.values())
        self.is_constant = len(distinct) == 1 and len(probes) > 1
        chosen = [
            *distinct[: _WITNESSES - 1],
            distinct[-1],
            *probes[: max(0, _WITNESSES - len(distinct))],
        ]
        self._seen = [(one, self.of(one)) for one in dict.fromkeys(chosen)]
        self.is_telling = len(distinct) > 1 or max(firsts) > SMALL

    def of(self, probe: WatchedCase) -> int:
        decision = probe.decided[self.place]
        return decision.left if self.side == "left" else decision.right

    @cached_property
    def equals(self) -> list[tuple[Key, float]]:
        """The quantities that it is, with their odds. A case without an axis has size 1 there."""
        hits: dict[Key, int] = {}
        for probe, had in self._seen:
            for key in probe.keys_by_value.get(had, ()):
                if self.is_telling or len(probe.quantities[key].names) < 2:
                    hits[key] = hits.get(key, 0) + 1
        enough = min(3, len(self._seen))
        shares = (
            (key, count / sum([had > SMALL or key in p.quantities for p, had in self._seen]), count)
            for key, count in hits.items()
            if count >= enough
        )
        odds = [(k, s**12 * n) for k, s, n in shares if s >= _LEAST_SHARE]
        return [(key, odd * (4 if key[-1] in _OFTEN_ASKED else 1)) for key, odd in odds]

    @cached_property
    def divisions(self) -> list[tuple[tuple[int, str], float]]:
        """The places whose quotient or remainder it is. The latest are the likeliest."""

        def share(place: int, part: Callable[[int, int], int]) -> float:
            theirs = ((probe.decided.get(place), had) for probe, had in self._seen)
            return sum(bool(d and part(d.left, d.right) == had) for d, had in theirs)

        # With a size of 1, a compiler or a short cut may have left the division out.
        earlier = list(max(self._seen, key=lambda one: one[1])[0].decided.values())
        earlier = earlier[: [one.place for one in earlier].index(self.place)]
        fitting = (
            (one.place, word)
            for one in reversed(earlier)
            if one.ways & DIVISION
            for word, part in _PARTS.items()
            if share(one.place, part) >= _LEAST_SHARE * len(self._seen)
        )
        return [(one, 0.3**later) for later, one in enumerate(islice(fitting, 4))]

    @cached_property
    def grows_with(self) -> list[tuple[Key, float]]:
        """Each size, with odds by how seldom the operand falls or moves where that does not."""
        keys: dict[Key, int] = {}
        for probe, _ in self._seen:
            keys |= probe.sizes
        return [(key, _odds_of_growth(self._points(key))) for key in keys]

    def _points(self, key: Key) -> _Points:
        return tuple(sorted([(probe.sizes.get(key, 1), had) for probe, had in self._seen]))

    def slope(self, key: Key) -> float:
        return _slope(self._points(key))

    def guess(self, choose: Choose, probe: WatchedCase, key: Key, wanted: int) -> int:
        """A value for a size that it grows with, at which it may be the one that is wanted."""
        size, had = probe.quantities[key].value, self.of(probe)
        if slope := self.slope(key):
            return size + round((wanted - had) * slope)
        slopes = [
            (q - size) / (v - had) for q, v in self._points(key) if (q - size) * (v - had) > 0
        ]
        way = choose.weighted((("line", 4 * bool(slopes)), ("ratio", 2 * (had > 0)), ("tile", 2)))
        if way == "line":
            return size + round((wanted - had) * choose.pick(slopes))
        if way == "ratio":
            return size * wanted // had + choose.pick((0, 0, 0, 1))
        return size + (wanted - had) * (1 << choose.pick((0, 0, choose.integer(1, 10))))


def _slope(points: _Points) -> float:
    """The size for each unit of the operand, if all witnesses lie on one line. Else 0.
    Any two do, so their line must pass through zero."""
    distinct = list(dict.fromkeys(points))
    (first, had), *later = distinct if len(distinct) > 2 else [(0, 0), *distinct]
    slopes = {(size - first) / (value - had or inf) for size, value in later}
    return slopes.pop() if len(later) > 1 == len(slopes) else 0


@lru_cache(maxsize=256)  # many keys name one size
def _odds_of_growth(points: _Points) -> float:
    kept = sum([v <= w and (q < r or v == w) for (q, v), (r, w) in pairwise(points)])
    return 100 if _slope(points) else ((1 + kept) / len(points)) ** 8


def dividend(choose: Choose, division: Decision, part: str, wanted: int) -> int:
    """What must be divided for this part of the division to be the one that is wanted."""
    whole, tile = division.left, division.right
    if part == "rest":
        return tile * choose.pick((whole // tile, whole // tile, 0, 1, 2)) + wanted
    rest = choose.pick((whole % tile, whole % tile, 1, choose.integer(0, tile - 1)))
    return (wanted - (part == "up" and rest > 0)) * tile + rest
