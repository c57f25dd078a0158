"""Verdicts, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.outcome import Conflict, Kind

Status = Literal["pass", "fail", "declined"]
ORACLE = "numpy"


class Signature(NamedTuple):
    """Where and how a case fails. It holds no shapes or values."""

    target: str
    kind: str
    site: str


@dataclass(frozen=True, slots=True)
class Difference:
    """The first wrong element of an output. `wrong` marks all, and `right` is one right answer."""

    output: str
    coordinate: tuple[int, ...]
    got: str
    wanted: str
    count: int
    wrong: Array = field(repr=False, compare=False)
    right: Array | None = field(default=None, repr=False, compare=False)

    def __str__(self) -> str:
        return (
            f"{self.output}{list(self.coordinate)} is {self.got}, expected {self.wanted}; "
            f"{self.count} of {self.wrong.size} elements differ"
        )


@dataclass(frozen=True, slots=True)
class Result:
    """One target on one case. A failure has `kind`, `site` and `message`; a decline `reason`.

    `uncompared` counts the elements that have no single right answer. `outputs` are those of the
    variant that failed, if it got that far. `gap` marks a decline that is strideproof's own doing.
    `threads` is set if the case failed only on the number of them that it records.
    A decline is `unmet` if the case ran right, but without a condition in its record.
    """

    target: str
    status: Status
    kind: Kind | None = None
    site: str = ""
    message: str = ""
    reason: str = ""
    variant: str = ""
    reached: frozenset[str] = frozenset()
    plan: tuple[str, ...] = ()
    uncompared: int = 0
    threads: int | None = None
    unmet: bool = False
    difference: Difference | None = None
    outputs: Mapping[str, Array] | None = field(default=None, repr=False, compare=False)
    gap: bool = False
    conflict: Conflict | None = None
    reachable: tuple[frozenset[str], ...] = field(default=(), repr=False, compare=False)
    decisions: Sequence[tuple[int, int, int, int]] = field(default=(), repr=False, compare=False)

    @property
    def signature(self) -> Signature:
        return Signature(self.target, self.kind or "", self.site)


@dataclass(frozen=True, slots=True)
class Verdict:
    """`oracle` judges the case's own `expect`; `results` has one entry per target, in order."""

    case: Case
    oracle: Result
    results: tuple[Result, ...]

    @property
    def failures(self) -> tuple[Result, ...]:
        return tuple(r for r in (self.oracle, *self.results) if r.status == "fail")

    @property
    def compared(self) -> bool:
        """Whether some target ran the case, and could have got it wrong."""
        return any(result.status != "declined" for result in self.results)
