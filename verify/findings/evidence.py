"""What a finding keeps of its failing run, so that a report can explain it without running it."""

from collections.abc import Iterator, Sequence
from math import prod
from pathlib import Path

import msgspec

from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.outcome import Conflict
from strideproof.models.ir.text import escaped
from strideproof.models.ir.textfile import read_text
from strideproof.verify import source_lines
from strideproof.verify.compare import show
from strideproof.verify.results import Result

_MOST_POSITIONS = 1024
_ROWS, _COLUMNS = 8, 8
_AROUND_LINES = 4
_MOST_EXCERPTS = 6
_MOST_LINE_CHARS = 240


def window(shape: Sequence[int], at: int = 0) -> list[range]:
    """Row-major positions to show, a few rows around position `at`. One long row is folded."""
    size, last = prod(shape), shape[-1] if shape else 1
    if not size:
        return []
    width = min(last, _COLUMNS)
    pitch = width if size == last else last
    row, column = divmod(at, pitch)
    top = max(0, min(row - 1, -(-size // pitch) - _ROWS))
    left = max(0, min(column - 1, pitch - width))
    starts = range(top * pitch + left, size, pitch)[:_ROWS]
    return [range(start, min(start + width, size)) for start in starts]


class ShownRow(msgspec.Struct, frozen=True, array_like=True):
    """Elements from the row-major position `start`. `wrong` has their places in this row."""

    start: int
    got: tuple[str, ...]
    wanted: tuple[str, ...]
    wrong: tuple[int, ...]


class Wrong(msgspec.Struct, frozen=True, omit_defaults=True):
    """Which elements of an output differ: the first row-major `positions`, out of `count`."""

    output: str
    shape: tuple[int, ...]
    positions: tuple[int, ...]
    count: int
    rows: tuple[ShownRow, ...] = ()

    @property
    def size(self) -> int:
        return prod(self.shape)

    @classmethod
    def of(cls, result: Result) -> "Wrong | None":
        if (difference := result.difference) is None:
            return None
        marks, rows = difference.wrong, []
        positions = marks.ravel().nonzero()[0][:_MOST_POSITIONS].tolist()
        if result.outputs and difference.right is not None:
            for run in window(marks.shape, positions[0]):
                got = _texts(result.outputs[difference.output], run)
                wrong = tuple(at for at, position in enumerate(run) if marks.flat[position])
                ours = enumerate(_texts(difference.right, run))  # another answer may be right too
                right = tuple(text if at in wrong else got[at] for at, text in ours)
                rows.append(ShownRow(run.start, got, right, wrong))
        return cls(difference.output, marks.shape, tuple(positions), difference.count, tuple(rows))


def _texts(values: Array, run: range) -> tuple[str, ...]:
    return tuple(show(values.flat[position]) for position in run)


class Excerpt(msgspec.Struct, frozen=True):
    """The source around a `line` that a message names, from line `first`, as it was then.

    `path` is relative to the working directory, if it lies there.
    """

    path: str
    line: int
    first: int
    text: tuple[str, ...]


def _excerpts(result: Result) -> Iterator[Excerpt]:
    named = source_lines.named_in(f"{result.site} {result.message}")
    for label, file in list(named.items())[:_MOST_EXCERPTS]:
        path, line = Path(file).resolve(), int(label.rpartition(":")[2])
        try:
            lines = read_text(path).split("\n")
        except InputError:  # a generated file may be gone
            continue
        first = max(1, line - _AROUND_LINES)
        text = [one[:_MOST_LINE_CHARS] for one in lines[first - 1 : line + _AROUND_LINES]]
        home = Path.cwd().resolve()
        shown = path.relative_to(home) if path.is_relative_to(home) else path
        if line <= len(lines):
            yield Excerpt(escaped(str(shown)), line, first, tuple(text))


class Evidence(msgspec.Struct, frozen=True):
    wrong: Wrong | None = None
    conflict: Conflict | None = None
    source: tuple[Excerpt, ...] = ()

    @classmethod
    def of(cls, result: Result) -> "Evidence":
        return cls(Wrong.of(result), result.conflict, tuple(_excerpts(result)))


NO_EVIDENCE = Evidence()
