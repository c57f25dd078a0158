"""What an exporter is given, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import FLOAT8, Array
from strideproof.models.ir.ops import NamedOp
from strideproof.verify.oracle import Expected, MustRaise, evaluate
from strideproof.verify.oracle.promises import OUT_OF_RANGE
from strideproof.verify.targets.protocol import TargetSpec

# The options of a target that change what it owes, with the values that each may have.
PROMISES: dict[str, tuple[object, ...]] = {
    "in_place": (False, True),
    "out_of_range": (None, *OUT_OF_RANGE),
    "negative_out_of_range": (False, True),
    "accumulates_float32": (False, True),
    "fresh_result": (False, True),
}


@dataclass(frozen=True, slots=True)
class Export:
    """`spec` is what a script should run, with its promises; its text may be empty. `op` is the
    op whose arguments a function takes."""

    case: Case
    out: Path
    spec: TargetSpec
    op: NamedOp | None

    @property
    def target(self) -> str | None:
        return self.spec.text or None

    @property
    def promised(self) -> dict[str, Any]:
        return {name: value for name, value in self.spec.chosen.items() if name in PROMISES}

    def owed(self) -> Mapping[str, Expected] | MustRaise:
        """The right answers under the promises, or that the only one is an exception."""
        try:
            return evaluate(self.case, self.spec.promises)
        except MustRaise as error:
            return error


@dataclass(frozen=True, slots=True)
class Rerun:
    """Python that runs the export at `sys.argv[1]`, and the target's file or module."""

    code: str
    needs: str


@dataclass(slots=True)
class Files:
    """Nothing is written until all of it is made. `notes` say what the form could not hold.

    `rerun` is set if the export runs the target itself.
    """

    contents: dict[Path, str | bytes] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    rerun: Rerun | None = None


def numbers(values: Array) -> list[Any]:
    """Row-major values as Python's own numbers, exactly."""
    with np.errstate(invalid="ignore"):
        narrow = values.dtype.name in ("bfloat16", *FLOAT8)
        wide = values.astype(np.float64) if narrow else values
    return list(wide.reshape(-1).tolist())


def answers(expected: Expected) -> list[Any]:
    """Per element: a value, a range `[low, high]`, `{"any": [...]}` of those, or None for any.

    A complex one is `{"real": ..., "imag": ...}`, with a value or a range for each part.
    """
    right = numbers(expected.value)
    if expected.is_complex:
        real, imaginary = map(answers, expected.parts())
        right = [{"real": a, "imag": b} for a, b in zip(real, imaginary, strict=True)]
    elif expected.low is not None and expected.high is not None:
        moved = expected.moved_mask().reshape(-1)
        for at, (low, high) in enumerate(
            zip(numbers(expected.low), numbers(expected.high), strict=True)
        ):
            if low < high or (low == 0 and not moved[at]):  # a computed zero has either sign
                right[at] = [low, high]
    for at, options in collisions(expected).items():
        right[at] = {"any": options}
    for at in np.flatnonzero(expected.unsure_mask()).tolist():
        right[at] = None
    return right


def collisions(expected: Expected) -> Mapping[int, list[Any]]:
    """The answers at each row-major position where different stores may win."""
    if expected.stores is None:
        return {}
    positions, stored = expected.stores
    found: dict[int, dict[str, Any]] = {}
    for at, answer in zip(positions.tolist(), answers(stored), strict=True):
        found.setdefault(at, {})[repr(answer)] = answer
    return {at: list(options.values()) for at, options in found.items() if len(options) > 1}
