"""How long a call may go on once a search's time is up, if its timeout is longer still."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import inf
from time import monotonic

from strideproof.models.ir.case import Case

PATIENCE_S = 30.0
_COMPILE_PATIENCES = 4
_SLOWEST_MARGIN = 3
_TIME_UP_AT = ContextVar("time_up_at", default=inf)
_BUILDING_S = ContextVar("building_s", default=0.0)


class Unanswered(BaseException):
    """A case was given up before its timeout. It is no fault, so `except Exception` lets it by."""

    def __init__(self, case: Case, message: str) -> None:
        super().__init__(message)
        self.case = case


@contextmanager
def time_up_in(seconds: float) -> Iterator[None]:
    token = _TIME_UP_AT.set(monotonic() + seconds)
    try:
        yield
    finally:
        _TIME_UP_AT.reset(token)


def note_building(seconds: float) -> None:
    _BUILDING_S.set(_BUILDING_S.get() + seconds)


def building_s() -> float:
    """How long this worker has waited for builds so far."""
    return _BUILDING_S.get()


def patience_s(timeouts: int, compiling: bool, slowest_s: float) -> float:
    """For a case whose size earns it `timeouts`, on a target that has answered in `slowest_s`."""
    if monotonic() < _TIME_UP_AT.get():
        return inf
    usual_s = PATIENCE_S * max(timeouts, _COMPILE_PATIENCES * compiling)
    return max(usual_s, _SLOWEST_MARGIN * slowest_s)
