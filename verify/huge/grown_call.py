"""One call of a user's function on grown tensors: its limits, and what its launches left out."""

import os
import resource
import signal
import threading
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.outcome import CannotCheck

CALL_S = 5.0  # of processor time, with the wrapper's own work and Triton's lowering
_ALLOCATED_BYTES = 384 << 20
_RESIDENT_BYTES = 320 << 20
_GAVE_UP = 86

# What a native launch does if it cannot run whole: it ends the call; or each core and thread makes
# a start; or one of them also runs to its end.
Effort = Literal["whole", "brief", "thorough"]


class Stored(NamedTuple):
    """Runs of bytes that a launch stored, by address. `sites` tell the statements apart."""

    first: Array
    stop: Array
    sites: frozenset[Hashable]


@dataclass(slots=True)
class GrownCall:
    """`results` has the size and the item size, in bytes, of each result.

    A thorough launch favours the `last` core or else the first, and the thread of item `aim`.
    With `grids`, a grid past the device's limits is a fault.
    """

    results: frozenset[tuple[int, int]]
    effort: Effort = "thorough"
    last: bool = False
    aim: int | None = None
    grids: bool = True
    partial: bool = False
    stored: list[Stored] = field(default_factory=list)
    _usual: tuple[int, int] = field(
        default_factory=lambda: resource.getrlimit(resource.RLIMIT_DATA)
    )
    _limit_bytes: int | None = None

    @contextmanager
    def running(self) -> Iterator[None]:
        """An allocation of real memory fails at once. A loop in Python is interrupted, and one in
        a library ends the process, which its supervisor replaces."""
        token, over = GROWN_CALL.set(self), threading.Event()
        watchdog = threading.Thread(target=_end_if_overrun, args=(over,), daemon=True)
        watchdog.start()
        before = signal.signal(signal.SIGPROF, _interrupt)
        try:
            self._limit()
            signal.setitimer(signal.ITIMER_PROF, CALL_S, CALL_S)
            yield
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
            signal.signal(signal.SIGPROF, before)
            self._lift()
            GROWN_CALL.reset(token)
            over.set()
            watchdog.join()

    def allow(self, size_bytes: int) -> None:
        """Make room for a sparse mapping, which the limit counts like any other."""
        if self._limit_bytes is None:
            return
        self._limit_bytes += size_bytes
        soft, hard = self._usual
        wanted = self._limit_bytes if soft < 0 else min(soft, self._limit_bytes)
        resource.setrlimit(resource.RLIMIT_DATA, (wanted, hard))

    @contextmanager
    def unlimited(self) -> Iterator[None]:
        """For code that keeps to a budget of its own."""
        self._lift()
        try:
            yield
        finally:
            self._limit()

    def _limit(self) -> None:
        self._limit_bytes = _memory_bytes()[1]
        self.allow(_ALLOCATED_BYTES)

    def _lift(self) -> None:
        self._limit_bytes = None
        resource.setrlimit(resource.RLIMIT_DATA, self._usual)


GROWN_CALL: ContextVar[GrownCall | None] = ContextVar("grown_call", default=None)
LAUNCHED: ContextVar[bool] = ContextVar("launched", default=False)  # set by each native launch


def _memory_bytes() -> tuple[int, int]:
    """What is resident, and what counts as data."""
    pages = Path("/proc/self/statm").read_bytes().split()
    return int(pages[1]) * resource.getpagesize(), int(pages[5]) * resource.getpagesize()


def _interrupt(*_: object) -> None:
    raise CannotCheck("the wrapper takes too long on huge tensors")


def _end_if_overrun(over: threading.Event) -> None:
    most_bytes, last_s = _memory_bytes()[0] + _RESIDENT_BYTES, time.process_time() + CALL_S + 1
    while not over.wait(0.02):
        if _memory_bytes()[0] > most_bytes or time.process_time() > last_s:
            os._exit(_GAVE_UP)
