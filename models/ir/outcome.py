"""What running a case can come to: outputs, a finding, or a decline."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

from strideproof.models.ir.dtypes import Array

Kind = Literal[
    "mismatch",
    "out_of_bounds",
    "uninitialized",
    "unwritten",
    "race",
    "input_modified",
    "invariant",
    "sync",
    "misaligned",
    "crash",
    "hang",
]
KINDS: tuple[Kind, ...] = get_args(Kind)


class Touch(NamedTuple):
    """One side of a conflict: a core, thread, pipe or program, what it does, and at which line."""

    who: str
    does: str
    line: str = ""


class Conflict(NamedTuple):
    """Two accesses to one `place`, and what is `missing` between them to put them in order."""

    place: str
    first: Touch
    second: Touch
    missing: str


class Finding(Exception):
    """A kernel went wrong.

    `message` is for people: the buffer, the address, the core or thread. `site` groups findings
    by cause, so it names a place (a buffer, a source line) and never a shape or a value.
    """

    def __init__(
        self, kind: Kind, message: str, site: str = "", conflict: Conflict | None = None
    ) -> None:
        super().__init__(kind, message, site)
        self.conflict = conflict
        self.kind: Kind = kind
        self.message = message
        self.site = site

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}"


class Raised(Finding):
    """The target raised an exception and lived, which for a bad index it may have promised."""


class Declined(Exception):
    """The case is outside what a target does. Reasons are counted, so they hold no sizes.

    `gap` says that the limit is strideproof's, such as a missing stand-in or binding, and not the
    target's. A campaign that gaps keep from most of its cases is undecided.
    """

    def __init__(self, reason: str, gap: bool = False) -> None:
        super().__init__(reason)
        self.reason = reason
        self.gap = gap


class CannotCheck(Declined, NotImplementedError):
    """A gap met inside a user's function, where a decline is a `NotImplementedError`."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason, gap=True)


@dataclass(frozen=True, slots=True)
class Run:
    """One kernel variant's attempt at a case. `result` is its outputs by name, or why it has none.

    `plan` is what `--explain` prints. `reached` holds coverage tags, as `feature:value`, and
    `reachable` all the tags of the code that ran. If only a tiling ran, `compared` has the
    place and the two integers of each comparison, and `signs` has a number for each trait of its
    plan, negative where that is suspect.
    `decisions` are those of a watched call: see `verify/decisions.py`.
    `slack` is extra absolute error, per output, for a kernel that has a bound of its own.
    `threads` is set if the case's record chose their number. `lacks` is a condition in that record
    which this run did not meet, so that a right result decides nothing. A failure's message ends
    with the `remark`, which says how this run differs from others of the case. If the target
    can tell which of its parts gave the outputs, that is the `site` of a mismatch.
    """

    result: Mapping[str, Array] | Finding | Declined
    variant: str = ""
    plan: Sequence[str] = ()
    reached: frozenset[str] = frozenset()
    slack: Mapping[str, Array] = field(default_factory=dict)
    threads: int | None = None
    lacks: str = ""
    remark: str = ""
    site: str = ""
    reachable: tuple[frozenset[str], ...] = ()
    compared: Sequence[tuple[int, int, int]] = ()
    signs: Sequence[int] = ()
    decisions: Sequence[tuple[int, int, int, int]] = ()
