"""Which of the user's source lines a library has, and which of them a call reached."""

import ctypes
import os
import re
import struct
import subprocess
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, reduce
from operator import or_
from pathlib import Path

import msgspec

from strideproof.models.ir.textfile import write_atomic
from strideproof.verify.decisions import DecisionLog, place_of
from strideproof.verify.native.lines import is_users
from strideproof.verify.native.toolchain import PACKAGE, BuildSpec
from strideproof.verify.targets.call_context import off_the_clock
from strideproof.verify.targets.crash_site import steady_name
from strideproof.verify.targets.reach import LINE, Marks, Table

# With a section each, functions get line tables of their own, so no row strays into a neighbour.
COMPILE_FLAGS = ("-fsanitize-coverage=trace-pc", "-ffunction-sections")
COMPARING = "-fsanitize-coverage=trace-cmp"
_LEAST_THRESHOLD, _MOST_THRESHOLD = 8, 1 << 26
_PAIR = struct.Struct("4q")
_MIN_AND_MAX = "/bits/stl_algobase.h"
_ROW = re.compile(r"^(?:(?:CU: )?(.+):(?:\[\+\+\])?|.*? (\d+|-) +0x([0-9a-f]+).*)$", re.MULTILINE)

Namer = Callable[[str], str | None]  # a file's name in a tag, or None to leave the file out


def parts(flags: Collection[str]) -> list[BuildSpec]:
    """What a library that is compiled with these flags must be linked with."""
    hook = {"coverage.cpp": (PACKAGE / "coverage.cpp").read_text(encoding="utf-8")}
    return [BuildSpec("coverage", [*hook], ["-O2"], (), hook)] * (
        COMPILE_FLAGS[0] in flags or COMPARING in flags
    )


def _take_pairs(library: ctypes.CDLL, go_on: bool) -> Iterator[tuple[int, ...]]:
    """The offset, the ways and the operands of each comparison since the last time."""
    size = ctypes.c_uint32()
    library.sp_compared.restype = ctypes.c_void_p
    address = library.sp_compared(ctypes.byref(size), go_on)
    return _PAIR.iter_unpack(ctypes.string_at(address, size.value * _PAIR.size))


@contextmanager
def watching(path: Path, library: ctypes.CDLL, log: DecisionLog) -> Iterator[None]:
    """Log what the user's own lines compare meanwhile. It needs `COMPARING`."""
    _take_pairs(library, go_on=True)
    try:
        yield
    finally:
        for offset, ways, had, other in _take_pairs(library, go_on=False):
            if place := _place(path, offset):
                log.add(place, ways, had, other)


@cache
def _place(path: Path, offset: int) -> int | None:
    """Mostly the same in the builds for other dtypes."""
    rows = _rows(path)
    start, tag = rows[max(0, bisect_left(rows, (offset,)) - 1)]
    return place_of(tag, offset - start) if tag else None


@cache
def _rows(path: Path) -> list[tuple[int, str]]:
    """Where the code of each line starts. The tag is empty where the line is not the user's."""

    def name(file: str) -> str | None:
        is_own = file.startswith("/") and is_users(file)
        return steady_name(file) if is_own or file.endswith(_MIN_AND_MAX) else None

    with off_the_clock():
        functions = [[*rows, (None, stop)] for rows, stop in _functions(path, name)]
    starts: dict[int, str] = {0: ""}
    for rows in sorted(functions, key=lambda rows: rows[0][1]):
        earlier: Counter[str] = Counter()
        for tag, at in rows:
            starts[at] = f"{tag}/{earlier[tag]}" if tag else ""
            earlier[tag or ""] += 1
    return sorted(starts.items())


class Meter:
    """`more` are tags that the library has beside its lines. The table is kept beside it."""

    def __init__(
        self, path: Path, library: ctypes.CDLL, name: Namer, more: Iterable[str] = ()
    ) -> None:
        self._path = path.with_suffix(".lines")
        library.sp_blocks_reached.restype = ctypes.POINTER(ctypes.c_uint32)
        self._reached = library.sp_blocks_reached
        if not self._path.exists():
            table = _table(path, library, name)
            table.tags.extend(more)
            write_atomic(self._path, msgspec.json.encode(table))
        blocks = msgspec.json.decode(self._path.read_bytes(), type=Table).blocks
        self._bits = {at: sum(1 << line for line in lines) for at, lines in blocks.items()}
        self._library = library
        self._from_loading = self._take()

    def _take(self) -> int:
        size = ctypes.c_uint32()
        blocks = self._reached(ctypes.byref(size))[: size.value]
        return reduce(or_, filter(None, map(self._bits.get, blocks)), 0)

    def compared(self) -> list[tuple[int, int, int]]:
        """Each place whose last pair may be sizes, with that pair. It needs `COMPARING`."""
        return [
            (place, had, other)
            for place, _, had, other in _take_pairs(self._library, go_on=True)
            if had != other
            and min(had, other) > 0
            and _LEAST_THRESHOLD <= max(had, other) <= _MOST_THRESHOLD
        ]

    def mark(self, marks: Marks) -> None:
        """Add what has run since the last time."""
        marks.add(self._path, self._take() | self._from_loading)


def _table(path: Path, library: ctypes.CDLL, name: Namer) -> Table:
    """A line belongs to the block that it follows, or to its function's first block."""
    numbers: dict[str, int] = {}
    lines: dict[int, set[int]] = {}
    for rows, stop in _functions(path, name):
        start = rows[0][1]
        room = (ctypes.c_uint32 * (stop - start))()
        blocks = room[: library.sp_blocks_within(start, stop, room)]
        for tag, at in rows if blocks else ():
            if tag is not None:  # the hook's own call lies just before the block's offset
                block = blocks[max(0, bisect_left(blocks, at + 7) - 1)]
                lines.setdefault(block, set()).add(numbers.setdefault(tag, len(numbers)))
    return Table(list(numbers), {block: sorted(some) for block, some in lines.items()})


def _functions(path: Path, name: Namer) -> Iterator[tuple[list[tuple[str | None, int]], int]]:
    """The tag and offset of each row of a function with some line of the user's, and its end."""
    command = ["readelf", "--wide", "--debug-dump=decodedline", str(path)]
    done = subprocess.run(
        command, env={**os.environ, "LC_ALL": "C"}, capture_output=True, check=True
    )
    rows: list[tuple[str | None, int]] = []
    first = file = None
    for match in _ROW.finditer(os.fsdecode(done.stdout)):
        source, line, at = match.groups()
        if source is not None:
            file = name(source)
            first = file if match[0].startswith("CU: ") else first
        elif line != "-":
            rows.append((file and f"{LINE}{file}:{line}", int(at, 16)))
        else:
            if any(tag for tag, _ in rows) and rows[0][1]:  # the linker zeroes what it drops
                yield rows, int(at, 16)
            rows, file = [], first
