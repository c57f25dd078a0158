"""The shared memory through which a batch goes to a runner and its results come back.

Each result is stored as soon as it is known, so a crash loses only the job that caused it.
"""

import json
import mmap
import os
import struct
import tempfile
from typing import Any

from msgspec import Struct, convert  # a struct pickles several times faster than a named tuple

from strideproof.models.ir.errors import InputError
from strideproof.models.ir.outcome import Conflict, Declined, Finding, Raised
from strideproof.verify import source_lines
from strideproof.verify.targets.guards import InputLayout, Side

Note = Finding | Declined | InputError  # why a job has no outputs

PENDING, DONE, NOTED = 0, 1, 2  # the first byte of a job's note
NOTE_BYTES = 3 << 13
HEADER_BYTES = 64
_REMARK_BYTES = 512  # at a note's end
_MARKS_BYTES = 2 << 13  # before the remark
_MARKS_AT = NOTE_BYTES - _REMARK_BYTES - _MARKS_BYTES
_TEXT_BYTES = _MARKS_AT - 8
_PROGRESS = struct.Struct("qqd")  # the job being run, a count of its steps, extra seconds allowed
_LENGTH = struct.Struct("i")
_SPARE_BYTES = 1 << 26


class Slot(Struct, frozen=True, gc=False):
    """Where one output goes, row-major."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    start_bytes: int
    size_bytes: int


class Job(Struct, frozen=True):
    """One call. `program` is whatever the backend needs to know of the case.

    A job that `repeats` the one before, on the other side, is skipped unless that one gave outputs.
    One that is `watched` reports its decisions.
    """

    program: Any
    inputs: list[InputLayout]
    outputs: list[Slot]
    side: Side
    note_start_bytes: int
    repeats: bool
    watched: bool = False


def nameless_file() -> int:
    """A file that no kill can leave behind."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create("strideproof")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


class SharedBatch:
    def __init__(self, fd: int) -> None:
        self.fd = fd
        self.memory = memoryview(b"")

    def reserve(self, size_bytes: int) -> None:
        """Make room, or give back what one huge batch took. Only while the runner is idle."""
        if not size_bytes <= len(self.memory) <= 2 * size_bytes + _SPARE_BYTES:
            os.ftruncate(self.fd, 2 * size_bytes)
            self.follow(2 * size_bytes)

    def follow(self, size_bytes: int) -> None:
        if size_bytes != len(self.memory):
            self.memory = memoryview(mmap.mmap(self.fd, size_bytes))

    def progress(self) -> tuple[int, int, float]:
        return _PROGRESS.unpack_from(self.memory)

    def set_progress(self, job: int, step: int = 0, extra_s: float = 0.0) -> None:
        _PROGRESS.pack_into(self.memory, 0, job, step, extra_s)

    def write_note(self, job: Job, note: Note | None, remark: str = "", marks: bytes = b"") -> None:
        start = job.note_start_bytes
        raw = marks if len(marks) <= _MARKS_BYTES - _LENGTH.size else b""
        at = start + _MARKS_AT
        self.memory[at : at + _LENGTH.size + len(raw)] = _LENGTH.pack(len(raw)) + raw
        raw = remark.encode(errors="replace")[: _REMARK_BYTES - 1] + b"\0"
        at = start + NOTE_BYTES - _REMARK_BYTES
        self.memory[at : at + len(raw)] = raw
        if note is not None:
            more: list[object] = []
            if isinstance(note, Finding):
                kind = "raised" if isinstance(note, Raised) else str(note.kind)
                text, site = str(note.message), str(note.site)[:200]
                more = [source_lines.named_in(f"{site} {text[:2000]}"), note.conflict]
                more = more if len(json.dumps(more, default=str)) < _TEXT_BYTES // 2 else []
            elif isinstance(note, Declined):
                kind, text, site = "gap" if note.gap else "declined", str(note), ""
            else:
                kind, text, site = "", str(note), ""
            while (
                len(raw := json.dumps([kind, text, site, *more], default=str).encode())
                > _TEXT_BYTES
            ):
                text = text[: len(text) // 2] + "..."
            _LENGTH.pack_into(self.memory, start + 4, len(raw))
            self.memory[start + 8 : start + 8 + len(raw)] = raw
        self.memory[start] = DONE if note is None else NOTED

    def read_remark(self, job: Job) -> str:
        at = job.note_start_bytes + NOTE_BYTES - _REMARK_BYTES
        if not self.memory[at]:
            return ""
        return (
            bytes(self.memory[at : at + _REMARK_BYTES]).partition(b"\0")[0].decode(errors="replace")
        )

    def read_marks(self, job: Job) -> bytes:
        if self.memory[job.note_start_bytes] == PENDING:
            return b""
        at = job.note_start_bytes + _MARKS_AT + _LENGTH.size
        (length,) = _LENGTH.unpack_from(self.memory, at - _LENGTH.size)
        return bytes(self.memory[at : at + length]) if length else b""

    def read_note(self, job: Job) -> Note:
        start = job.note_start_bytes
        (length,) = _LENGTH.unpack_from(self.memory, start + 4)
        kind, text, site, *more = json.loads(bytes(self.memory[start + 8 : start + 8 + length]))
        if kind in ("declined", "gap"):
            return Declined(text, gap=kind == "gap")
        paths, sides = more or ({}, None)
        source_lines.learn(paths)
        if kind == "raised":
            return Raised("crash", text, site)
        conflict = convert(sides, Conflict) if sides else None
        return Finding(kind, text, site, conflict) if kind else InputError(text)
