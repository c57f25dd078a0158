"""Storage contents given by a seed. The hash is part of the file format and never changes."""

from dataclasses import dataclass
from math import gcd, isfinite

import numpy as np

from strideproof.models.ir.dtypes import (
    COMPLEX,
    DTYPES,
    INEXACT,
    Array,
    from_parts,
    integer_range,
    round_to,
)
from strideproof.models.ir.errors import CaseError

_CHUNK_ELEMS = 1 << 15  # keeps the hash's temporaries in cache
_WORD = 1 << 64


@dataclass(frozen=True, slots=True)
class Unique:
    """No value repeats within a line: `length` storage positions, `stride` apart.

    Position k of a line gets `(a*k + b) mod among`, where `b` is the hash of the line's first
    position and `a` is the first number coprime to `among` from the hash of position 2^64 - 1.
    Several index tensors hold unique tuples if they share a seed and `among`, and each takes its
    own digit of that number through `divide`.
    """

    length: int
    stride: int = 1
    among: int | None = None  # by default `high - low`
    divide: int = 1


@dataclass(frozen=True, slots=True)
class Fill:
    """Values spread evenly over `[low, high)`, each a function of its storage position."""

    seed: int
    low: int | float
    high: int | float
    unique: Unique | None = None

    def validate(self, dtype: str) -> None:
        self._validate_range(dtype)
        if (unique := self.unique) is None:
            return
        if dtype in INEXACT:
            raise CaseError("fill.unique", "is for indices; use an integer dtype")
        among = self._among(unique)
        if not 1 <= unique.length <= among <= 2**32:
            raise CaseError(
                "fill.unique",
                f"asks for {unique.length} values out of {among}; "
                "use 1 <= length <= number of values <= 2^32",
            )
        if not (0 < unique.stride <= 2**48 and 0 < unique.divide <= 2**32):
            raise CaseError("fill.unique", "needs a stride from 1 to 2^48, a divide from 1 to 2^32")

    def _among(self, unique: Unique) -> int:
        return int(self.high) - int(self.low) if unique.among is None else unique.among

    def _permuted(self, positions: Array, unique: Unique) -> Array:
        among, stride = self._among(unique), np.uint64(unique.stride)
        step = int(splitmix64(self.seed, np.array([_WORD - 1], np.uint64))[0]) % among
        while gcd(step, among) != 1:
            step += 1
        place = positions.astype(np.uint64) // stride % np.uint64(unique.length)
        start = splitmix64(self.seed, positions.astype(np.uint64) - place * stride) % np.uint64(
            among
        )
        return np.asarray(
            (place * np.uint64(step) + start) % np.uint64(among) // np.uint64(unique.divide)
        )

    def _validate_range(self, dtype: str) -> None:
        if dtype in INEXACT:
            if not max(abs(self.low), abs(self.high)) < 2**1024 or not isfinite(
                float(self.high) - float(self.low)
            ):
                raise CaseError("fill", "low, high and their difference must be finite")
            if self.low > self.high:
                raise CaseError("fill", f"low {self.low} is above high {self.high}; swap them")
            return
        least, greatest = integer_range(dtype)
        if not least <= self.low < self.high <= greatest + 1 or self.low % 1 or self.high % 1:
            raise CaseError(
                "fill",
                f"[{self.low}, {self.high}) is not a range of {dtype}; "
                f"use integers with {least} <= low < high <= {greatest + 1}",
            )

    def at(self, positions: Array, dtype: str) -> Array:
        """The values at these storage positions (a 1-D array)."""
        if dtype in COMPLEX:
            doubled = positions.astype(np.uint64) * np.uint64(2)
            return from_parts(*(self.at(doubled + np.uint64(p), COMPLEX[dtype]) for p in (0, 1)))
        z = (
            self._permuted(positions, self.unique)
            if self.unique
            else splitmix64(self.seed, positions)
        )
        if dtype in INEXACT:
            low, high = float(self.low), float(self.high)
            return round_to(
                low + (z >> np.uint64(11)).view(np.int64) * 2.0**-53 * (high - low), dtype
            )
        width = int(self.high) - int(self.low)
        if width < _WORD:
            z %= np.uint64(width)
        z += np.uint64(int(self.low) % _WORD)
        return z.astype(DTYPES[dtype])

    def storage(self, length: int, dtype: str) -> Array:
        values = np.empty(length, DTYPES[dtype])
        for start in range(0, length, _CHUNK_ELEMS):
            stop = min(length, start + _CHUNK_ELEMS)
            values[start:stop] = self.at(np.arange(start, stop, dtype=np.uint64), dtype)
        return values


def splitmix64(seed: int, positions: Array) -> Array:
    z = positions.astype(np.uint64)
    z += np.uint64(((seed << 32) + 1) % _WORD)
    z *= np.uint64(0x9E3779B97F4A7C15)
    z ^= z >> np.uint64(30)
    z *= np.uint64(0xBF58476D1CE4E5B9)
    z ^= z >> np.uint64(27)
    z *= np.uint64(0x94D049BB133111EB)
    z ^= z >> np.uint64(31)
    return z
