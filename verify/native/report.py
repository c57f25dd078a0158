"""Words the runtime's reports as findings."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from strideproof.models.ir.outcome import CannotCheck, Conflict, Finding, Kind, Touch
from strideproof.verify.native import abi
from strideproof.verify.native.arguments import LaunchBuffer
from strideproof.verify.native.chips import Chip
from strideproof.verify.native.lines import Line, lines_at
from strideproof.verify.native.memory_limits import explain_refusal

_VERBS = ("touches", "reads", "writes", "atomically updates")
_FENCED = "the kernel orders accesses by fences, which the race check does not follow"


@dataclass(frozen=True, slots=True)
class Reporter:
    """`entry` stands in as the site of whatever has no line of its own."""

    library: Path
    entry: Line
    buffers: Sequence[LaunchBuffer]
    chip: Chip

    def line(self, pc: int) -> Line:
        return (*lines_at(self.library, pc), self.entry)[0]

    def are_rivals(self, collision: abi.RuntimeReport) -> bool:
        """Whether two colliding stores are one statement, as those of a scatter are."""
        return self.line(collision.now.pc) == self.line(collision.other.pc)

    def error(self, report: abi.RuntimeReport) -> Exception:
        kind, text = abi.KINDS[report.kind], report.text.decode(errors="replace")
        if kind == "no_memory":
            return CannotCheck(f"no memory for {text}: {explain_refusal(report.bytes)}")
        if kind in ("declined", "fenced_race"):
            return CannotCheck(text if kind == "declined" else _FENCED)
        line, conflict = self.line(report.now.pc), None if text else self._conflict(kind, report)
        if kind in ("shared_line", "cached_store"):
            across = report.now.core != report.other.core
            message = self._cached(kind, report)
            return Finding("race" if across else "sync", message, line.site, conflict)
        if kind == "race":
            line = self.line(_racing_side(report).pc)
        return Finding(cast(Kind, kind), self._message(kind, report, text), line.site, conflict)

    def _conflict(self, kind: str, report: abi.RuntimeReport) -> Conflict | None:
        if kind not in ("race", "sync", "shared_line", "cached_store"):
            return None
        if report.buffer == abi.NO_BUFFER:
            return None
        first, second = (
            Touch(
                _agent(side) + (f", pipe {abi.PIPES[side.pipe]}" if kind == "sync" else ""),
                _VERBS[side.access],
                self._where(side),
            )
            for side in (report.other, report.now)
        )
        place = "the cache line of " * (kind == "shared_line") + self._place(report)[0]
        return Conflict(place, first, second, self._cure(kind, report))

    def _cure(self, kind: str, report: abi.RuntimeReport) -> str:
        now, other = report.now, report.other
        if kind == "race":
            return "block barrier" if other.core == now.core else "SyncAll"
        if kind != "sync":
            return "DataCacheCleanAndInvalid" + " and SyncAll" * bool(other.core != now.core)
        first, second = abi.PIPES[other.pipe], abi.PIPES[now.pipe]
        if first != second:
            return f"SetFlag and WaitFlag of {first}_{second}"
        if first == "V" and self.chip.orders_vectors:
            return f"LocalMemBar<VEC_STORE, VEC_{'LOAD' if now.access == 1 else 'STORE'}>"
        return f"PipeBarrier<PIPE_{first}>"

    def _message(self, kind: str, report: abi.RuntimeReport, text: str) -> str:
        now = report.now
        if kind == "hang" and report.other.pc:
            return f"{self._who(report.other)}: {text}"
        if text:
            return f"{self._who(now)}: {text}"
        if report.buffer == abi.NO_BUFFER:
            return f"{self._who(now)} {_VERBS[now.access]} through a null or stray pointer"
        place, extent = self._place(report)
        if kind == "unwritten":
            count = -(-report.bytes // self.buffers[report.buffer].itemsize)
            nearest = f"the nearest store is by {self._who(now)}" if now.access else "none was"
            return f"{place} was never written ({count:,} of {extent}); {nearest}"
        did = f"{self._who(now)} {_VERBS[now.access]} {place}"
        if kind == "sync":
            return self._unordered(report, place)
        if kind == "race":
            other = report.other
            return (
                f"{did}, which {self._who(other)} {_VERBS[other.access]}, "
                f"with no {self._cure(kind, report)} between them"
            )
        if kind == "out_of_bounds":
            return f"{did}, outside its {extent}"
        if kind == "input_modified":
            return f"{did}, which is an input"
        if _VERBS[now.access] == "writes":
            return f"{did} from memory that nothing has written"
        return f"{did}, which nothing has written"

    def _unordered(self, report: abi.RuntimeReport, place: str) -> str:
        now, other = report.now, report.other
        first, second = abi.PIPES[other.pipe], abi.PIPES[now.pipe]
        cure = self._cure("sync", report)
        return (
            f"{self._who(now)} {_VERBS[now.access]} {place} on pipe {second}, which pipe {first} "
            f"({self._where(other)}) {_VERBS[other.access]}, with no {cure} between them"
        )

    def _cached(self, kind: str, report: abi.RuntimeReport) -> str:
        now, other = report.now, self._who(report.other)
        did = f"{self._who(now)} {_VERBS[now.access]} {self._place(report)[0]}"
        if kind == "cached_store":
            return f"{did}, which {other} has stored to its scalar cache and not written back"
        return (
            f"{did}, and {other} other bytes of the same 64-byte cache line; a core writes back "
            "whole lines, so one store is lost without DataCacheCleanAndInvalid and SyncAll between"
        )

    def _where(self, side: abi.Side) -> str:
        inner, *outer = lines_at(self.library, side.pc) or (self.entry,)
        return f"{inner.site}, from {outer[0].site}" if outer else inner.site

    def _who(self, side: abi.Side) -> str:
        return f"{_agent(side)} ({self._where(side)})"

    def _place(self, report: abi.RuntimeReport) -> tuple[str, str]:
        """What was touched, and the size of its buffer."""
        if report.buffer >= abi.MAX_BUFFERS:
            name, itemsize, origin_bytes = "a UB buffer", 0, 0
        else:
            buffer = self.buffers[report.buffer]
            untyped = buffer.array is None or buffer.flags & abi.PARAMETERS
            name, origin_bytes = buffer.name, buffer.origin_bytes
            itemsize = 0 if untyped else buffer.itemsize
        start = report.offset - origin_bytes
        length = report.bytes if abi.KINDS[report.kind] != "unwritten" else 1
        if not itemsize:
            where = f"bytes {start} to {start + length - 1}" if length > 1 else f"byte {start}"
            return f"{where} of {name}", f"{report.buffer_bytes:,} bytes"
        first, last = start // itemsize, (start + length - 1) // itemsize
        where = f"{first}" if first == last else f"{first}:{last + 1}"
        return f"{name}[{where}]", f"{report.buffer_bytes // itemsize:,} elements"


def _agent(side: abi.Side) -> str:
    return f"core {side.core}" + f" thread {side.thread}" * bool(side.thread != abi.SCALAR_CODE)


def _racing_side(report: abi.RuntimeReport) -> abi.Side:
    """The side that names the race, whichever of the two ran first.

    That is the reader before an atomic before a writer, since the barrier is missing in front of
    the one that consumes. Of two alike it is the later in the code.
    """
    rank = {1: 2, 3: 1, 2: 0}
    side: abi.Side = max(report.now, report.other, key=lambda one: (rank[one.access], one.pc))
    return side
