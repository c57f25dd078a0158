"""Time for side work, which must not slow a search."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Allowance:
    """A `share` of a worker's time, and `credit_s` seconds on top."""

    def __init__(self, share: float, credit_s: float) -> None:
        self._share, self._credit_s = share, credit_s
        self._paid_at = 0.0

    @property
    def left(self) -> bool:
        return self._paid_at <= time.monotonic() + self._credit_s / self._share

    @contextmanager
    def spent(self) -> Iterator[None]:
        began = time.monotonic()
        yield
        self._paid_at = max(self._paid_at, began) + (time.monotonic() - began) / self._share
