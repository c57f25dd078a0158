"""Stops a proof that plainly calls code which symbolic integers would mislead.

A symbolic integer can imitate every operator but not its type, so such code would take a branch
that no real integer takes, and a false claim could come out proved. A global that is set on one
run would likewise decide the next.
"""

import dis
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from types import CodeType, FrameType
from typing import Any

from strideproof.verify.proofs.symbolic.terms import Unfollowable

# Hypothesis has a callback that runs at each garbage collection.
_TRUSTED = {"strideproof", "z3", "numpy", "hypothesis", *sys.stdlib_module_names}
_TESTS = {"isinstance", "type", "__class__", "MATCH_CLASS"}
_PLAIN = (int, bool, float, str, type(None))
_NUMBERS = {"int", "bool", "integer", "Integral", "Rational", "Real", "Number"}


def _is_trusted(module: object) -> bool:
    return str(module).partition(".")[0] in _TRUSTED


@cache
def _misled_line(code: CodeType, symbolic: bool) -> int | None:
    """Type tests are harmless in a call that is given only plain values."""
    steps = list(dis.get_instructions(code))
    for before, step in pairwise(steps):
        is_test = {step.opname, str(step.argval)} & _TESTS and _NUMBERS.intersection(code.co_names)
        is_identity = step.opname == "IS_OP" and isinstance(before.argval, bool)
        if step.opname == "STORE_GLOBAL" or (symbolic and (is_test or is_identity)):
            lines = [line for start, line in dis.findlinestarts(code) if start <= step.offset]
            return lines[-1] or code.co_firstlineno
    return None


@contextmanager
def refusing_type_tests(body: object) -> Iterator[None]:
    """Watches the calls that a user's theorem makes.

    The refusal comes at the end, where no handler or finalizer in between can swallow it.
    """
    places: list[str] = []

    def on_event(frame: FrameType, event: str, _: Any) -> None:
        watched = event == "call" and not _is_trusted(frame.f_globals.get("__name__"))
        if watched and not places:
            symbolic = any(type(value) not in _PLAIN for value in frame.f_locals.values())
            if line := _misled_line(frame.f_code, symbolic):
                places.append(f"{frame.f_code.co_filename}, line {line}")

    earlier = sys.getprofile()
    if not _is_trusted(getattr(body, "__module__", None)):
        sys.setprofile(on_event)
    try:
        yield
    finally:
        sys.setprofile(earlier)
        if places:
            raise Unfollowable(
                f"{places[0]}: a plain call cannot follow a test of a number's type, or a change "
                "to a global; remove it, or use p.call"
            )
