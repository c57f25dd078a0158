"""What an exporter is given, and what it gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import Array
from strideproof.verify.oracle import Expected


@dataclass(frozen=True, slots=True)
class Export:
    """`target` is what a script should run, as text for `--target`."""

    case: Case
    out: Path
    target: str | None
    op: str | None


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
        wide = values.astype(np.float64) if values.dtype.name == "bfloat16" else values
    return list(wide.reshape(-1).tolist())


def answers(expected: Expected) -> list[Any]:
    """Per element: a value, a range `[low, high]`, `{"any": [...]}` of those, or None for any."""
    right = numbers(expected.value)
    if expected.low is not None and expected.high is not None:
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
