"""The one source of decisions for every generator, backed by Hypothesis or by a plain PRNG.

A generator is a function `f(choose, domain)`. Every decision is simplest at its low end (the
least integer, the first option, `False`), which is the way Hypothesis shrinks.
"""

from abc import ABC, abstractmethod
from bisect import bisect
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from hashlib import blake2b
from itertools import accumulate
from operator import itemgetter
from random import Random
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy

T = TypeVar("T")

# Near 0, Hypothesis favours small integers and the constants of whichever modules are imported.
# Out here its draws are even, so weights hold, and a seed fixes them in every process.
_FAR = 0x5EED_1DEA << 64
_SEEDS = 1 << 24
_WEIGHT = itemgetter(1)
# The resolution of a probability. Among more integers Hypothesis favours the ends, and is slower.
_FEW_STEPS, _MANY_STEPS = 1 << 7, 1 << 12


class Choose(ABC):
    """A subclass supplies `integer`; the other decisions follow from it."""

    @abstractmethod
    def integer(self, low: int, high: int) -> int:
        """An integer from `low` to `high`, both included."""

    def pick(self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options) - 1)]

    def weighted(self, pairs: Iterable[tuple[T, float]]) -> T:
        """One option of `(option, weight)` pairs. A weight of 0 is never picked."""
        pairs = tuple(pairs)
        steps, bounds = _bounds(tuple(map(_WEIGHT, pairs)))
        return pairs[bisect(bounds, self.integer(0, steps - 1))][0]

    def chance(self, probability: float) -> bool:
        if not 0 < probability < 1:
            return probability >= 1
        return self.weighted(((False, 1 - probability), (True, probability)))

    def seed(self) -> int:
        """A seed for bulk values, which are never drawn one by one."""
        return self.integer(0, _SEEDS - 1)

    def shuffled(self, items: Iterable[T]) -> list[T]:
        """A permutation, whose simplest form is the given order."""
        rest = list(items)
        return [rest.pop(self.integer(0, left - 1)) for left in range(len(rest), 0, -1)]


class Seeded(Choose):
    """Decisions that are a pure function of a key, on every platform and Python version."""

    def __init__(self, *key: int | str) -> None:
        self._random = Random(seed_of(*key))
        self._fraction = self._random.random

    def integer(self, low: int, high: int) -> int:
        span = high - low + 1
        if span <= 0:
            raise ValueError(f"no integer lies from {low} to {high}")
        if span < 1 << 32:
            return low + int(self._fraction() * span)
        return low + self._random.getrandbits(span.bit_length() + 32) % span

    def chance(self, probability: float) -> bool:
        return self._fraction() < probability

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self._fraction() * len(options))]

    def weighted(self, pairs: Iterable[tuple[T, float]]) -> T:
        pairs = tuple(pairs)
        ends = list(accumulate(map(_WEIGHT, pairs)))
        return pairs[bisect(ends, self._fraction() * ends[-1])][0]

    def seed(self) -> int:
        return int(self._fraction() * _SEEDS)


class Drawn(Choose):
    """Decisions drawn from Hypothesis: pass the `draw` of `@composite` or of `data()`."""

    def __init__(self, draw: Callable[["SearchStrategy[int]"], Any]) -> None:
        self._draw = draw

    def integer(self, low: int, high: int) -> int:
        return low if low == high else low + int(self._draw(_up_to(high - low))) - _FAR


@lru_cache(maxsize=1024)
def _bounds(weights: tuple[float, ...]) -> tuple[int, list[float]]:
    """The steps, and the one at which each option ends. The last that has any weight ends all."""
    ends = list(accumulate(weights))
    steps = _FEW_STEPS if min(filter(None, weights)) * _FEW_STEPS >= 3 * ends[-1] else _MANY_STEPS
    return steps, [end / ends[-1] * steps for end in ends]


@lru_cache(maxsize=4096)
def _up_to(most: int) -> "SearchStrategy[int]":
    from hypothesis.strategies import integers  # slow to import, and `Seeded` does without

    return integers(_FAR, _FAR + most)


def seed_of(*key: int | str) -> int:
    """A 64-bit seed. Keys that differ in any part give unrelated seeds."""
    return int.from_bytes(blake2b(repr(key).encode(), digest_size=8).digest(), "little")
