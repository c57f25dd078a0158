"""Stops Python code that does not end."""

import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_AGAIN_S = 0.2  # code that swallows the exception gets it again
MAX_IMPORT_CPU_S = 30.0


class Overrun(BaseException):
    """The code used up its processor time. `except Exception` in a rule cannot hide it."""


def _imports_in_progress(frame: FrameType | None) -> int:
    return sum(f.f_code.co_name == "_find_and_load" for f, _ in traceback.walk_stack(frame))


@contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    """Raises `Overrun` in the block. Only the main thread gets signals, so others have no limit.

    An import has time of its own, since one that is cut short leaves its package broken.
    """
    if threading.current_thread() is not threading.main_thread() or not hasattr(
        signal, "SIGVTALRM"
    ):
        yield
        return
    began, outer = time.process_time(), _imports_in_progress(sys._getframe())

    def overrun(_: int, frame: FrameType | None) -> None:
        if _imports_in_progress(frame) <= outer or time.process_time() > began + MAX_IMPORT_CPU_S:
            raise Overrun
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds, _AGAIN_S)

    previous = signal.signal(signal.SIGVTALRM, overrun)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds, _AGAIN_S)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)
