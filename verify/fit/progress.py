"""What a fit says while it works, and how long it may."""

import sys
from time import monotonic

from strideproof.verify.targets.overtime import building_s

LIMIT_S = 300.0
_QUIET_S = 10.0


class TrialsTimedOut(Exception):
    """No `InputError`, which would count against the one guess that was on trial."""


class FitProgress:
    """Its lines go to standard error, so that `--json` output stays one object."""

    def __init__(self, name: str) -> None:
        self._name, self._trials = name, 0
        self._started = _unbuilding_s()
        self._said_at = monotonic()

    def say(self, text: str) -> None:
        print(f"{self._name}: {text}", file=sys.stderr, flush=True)
        self._said_at = monotonic()

    def begin_trials(self) -> None:
        self.say(f"working out how to call it, for up to {LIMIT_S:g} s plus builds")
        self._started = _unbuilding_s()

    def trial(self, op: str) -> None:
        """Raises `TrialsTimedOut`: the best so far would let load pick the reference."""
        spent_s = _unbuilding_s() - self._started
        if spent_s > LIMIT_S:
            raise TrialsTimedOut(f"gave up after {self._trials:,} trials in {LIMIT_S:g} s")
        self._trials += 1
        if monotonic() - self._said_at > _QUIET_S:
            self.say(f"trial {self._trials:,}, with {op}, after {spent_s:.0f} s")


def _unbuilding_s() -> float:
    """A clock that stands still while a kernel is built."""
    return monotonic() - building_s()
