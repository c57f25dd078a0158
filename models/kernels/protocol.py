"""What a family of kernels gives the catalog: its kernels and its fault switches."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.outcome import Declined, Finding, Run

Faults = frozenset[str]  # the names of the switches that are on


@dataclass(frozen=True, slots=True)
class Switch:
    """A known upstream defect that can be turned back on.

    `op` is None if it needs a graph. `found_by` is None if it only makes a model decline.
    `evidence` says whether upstream's code was seen to do it, or was only read.
    """

    name: str
    code: str
    target: str
    op: str | None
    found_by: Literal["fuzz", "prove"] | None
    summary: str
    evidence: Literal["ran", "read"] = "read"
    fixed_upstream: bool = False

    @property
    def description(self) -> str:
        """The summary, with how well the defect is established and whether it is fixed."""
        state = "fixed upstream" if self.fixed_upstream else "no upstream fix seen"
        return f"{self.summary.rstrip('.')} ({self.evidence}; {state})"


@dataclass(frozen=True, slots=True)
class ModelKernel:
    """`run` gives one Run per variant that can serve the case, or raises Declined or Finding."""

    name: str
    target: str
    wants: Callable[[Case], bool]
    run: Callable[[Case, Faults], Sequence[Run]]


@dataclass(slots=True)
class Notes:
    """What a variant says about itself as it goes. It survives a finding or a decline."""

    plan: list[str] = field(default_factory=list)
    reached: set[str] = field(default_factory=set)
    slack: dict[str, Array] = field(default_factory=dict)


def attempt(variant: str, body: Callable[[Notes], Mapping[str, Array]]) -> Run:
    """Run one variant, turning a Finding or a Declined that it raises into its result."""
    notes = Notes()
    result: Mapping[str, Array] | Finding | Declined
    try:
        result = body(notes)
    except (Finding, Declined) as stop:
        result = stop.with_traceback(None)  # the frames hold the machine's memory
    return Run(result, variant, tuple(notes.plan), frozenset(notes.reached), notes.slack)
