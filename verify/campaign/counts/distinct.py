"""Counting different cases in bounded memory, by adaptive sampling of their digests."""

import numpy as np

CAPACITY = 1 << 17
HASH_BYTES = 8


class Distinct:
    """Exact up to `capacity` different hashes; beyond, within about `2 / sqrt(capacity)`.

    It holds the hashes whose top `level` bits are zero, and raises the level when they no longer
    fit. The count depends only on the set of hashes seen, not on their order.
    """

    def __init__(self, capacity: int = CAPACITY) -> None:
        self._capacity = capacity
        self._level = 0
        self._held = np.empty(0, "<u8")  # sorted

    def add(self, hashes: bytes) -> bytes:
        """Take packed hashes and return those that were news. All the news rebuilds the count."""
        values = np.unique(np.frombuffer(hashes, "<u8"))
        values = values[values <= self._highest]
        places = np.searchsorted(self._held, values)
        fresh = places == np.searchsorted(self._held, values, side="right")
        if fresh.any():
            self._held = np.insert(self._held, places[fresh], values[fresh])
        while len(self._held) > self._capacity:
            self._level += 1
            self._held = self._held[self._held <= self._highest]
        return bytes(values[fresh].tobytes())

    @property
    def _highest(self) -> np.uint64:
        return np.uint64((1 << (64 - self._level)) - 1)

    @property
    def exact(self) -> bool:
        return self._level == 0

    def __len__(self) -> int:
        return len(self._held) << self._level
