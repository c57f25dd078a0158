"""What a target's code decided in one call: the branches it took and the integers it compared.

Python, Triton and C++ each have a way to watch. All write to the log of the call, if it has one.
"""

from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from functools import cache, lru_cache
from typing import NamedTuple
from zlib import crc32

# The ways in which a place can go, one bit each. `native/coverage.cpp` knows the first three.
LESS, EQUAL, GREATER = 1, 2, 4
FALSE, TRUE = 8, 16
# A division by a tile: is it less than one, and what is left over?
PART, WHOLE, ONE_OVER, ONE_SHORT, RAGGED = 32, 64, 128, 256, 512
RAN = 1024
_KINDS = ((LESS, EQUAL, GREATER), (FALSE, TRUE), (PART, WHOLE, ONE_OVER, ONE_SHORT, RAGGED), (RAN,))
DIVISION = sum(_KINDS[2])

BRANCH = "branch:"
SITE_PLACES = 64  # one site of the source has so many, for the turns of a loop and for options
_MOST_INTEGER = 1 << 44  # a larger one is an address or a hash, which differs from run to run


class Decision(NamedTuple):
    """`ways` has a bit for each way that the place went. The numbers are its last operands."""

    place: int
    ways: int
    left: int = 0
    right: int = 0

    @property
    def tags(self) -> tuple[str, ...]:
        return _tags(self.place, self.ways)

    @property
    def taken(self) -> tuple[int, ...]:
        return _each(self.ways)

    @property
    def untaken(self) -> Iterator[int]:
        """The other ways that it might go."""
        kind = next(kind for kind in _KINDS if self.ways & sum(kind))
        return (way for way in kind if not self.ways & way)


@cache
def _each(ways: int) -> tuple[int, ...]:
    return tuple(way for kind in _KINDS for way in kind if ways & way)


@lru_cache(maxsize=1 << 14)
def tag(place: int, way: int) -> str:
    return f"{BRANCH}{place:x}.{way.bit_length()}"


@lru_cache(maxsize=1 << 14)
def _tags(place: int, ways: int) -> tuple[str, ...]:
    return tuple(tag(place, way) for way in _each(ways))


def place_of(*where: object) -> int:
    """A number for a place in the source, the same in every process."""
    return site_of(crc32(repr(where).encode(errors="replace")))


def site_of(place: int) -> int:
    return place - place % SITE_PLACES


def tags_of(decisions: Iterable[Decision]) -> frozenset[str]:
    return frozenset([one for decision in decisions for one in decision.tags])


class DecisionLog(dict[int, Decision]):
    """By place."""

    def add(self, place: int, ways: int, left: int = 0, right: int = 0) -> None:
        if abs(left) < _MOST_INTEGER > abs(right):
            before = self.get(place)
            self[place] = Decision(place, ways | before.ways if before else ways, left, right)

    def compared(self, place: int, left: int, right: int) -> None:
        self.add(place, LESS if left < right else GREATER if left > right else EQUAL, left, right)

    def divided(self, place: int, left: int, right: int) -> None:
        left, right = abs(left), abs(right)
        if right > 1:
            rest = left % right
            way = {right - 1: ONE_SHORT, 1: ONE_OVER, 0: WHOLE}.get(rest, RAGGED)
            self.add(place, PART if left < right else way, left, right)


LOG: ContextVar[DecisionLog | None] = ContextVar("decisions", default=None)
