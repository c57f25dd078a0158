"""Lets a check on huge tensors see what the launches inside a user's function did."""

from contextvars import ContextVar
from dataclasses import dataclass, field

from strideproof.models.ir.dtypes import Array
from strideproof.verify.native import abi
from strideproof.verify.native.arguments import LaunchBuffer
from strideproof.verify.native.report import Reporter


@dataclass(frozen=True, slots=True)
class TracedStores:
    """Stores to one output, as `abi.SAMPLE` records. If `sampled`, only a few threads ran."""

    buffer: LaunchBuffer
    records: Array
    sampled: bool
    reporter: Reporter


@dataclass(slots=True)
class Trace:
    buffers: list[LaunchBuffer] = field(default_factory=list)
    stores: list[TracedStores] = field(default_factory=list)

    def record(self, reporter: Reporter, sampled: bool) -> None:
        records = abi.samples()
        self.buffers += reporter.buffers
        self.stores += [
            TracedStores(buffer, records[records["buffer"] == number], sampled, reporter)
            for number, buffer in enumerate(reporter.buffers)
            if buffer.flags & abi.MUST_WRITE
        ]


TRACE: ContextVar[Trace | None] = ContextVar("trace", default=None)
