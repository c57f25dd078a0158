"""A CSV table as spreadsheets save it, and its cells as literals. Nothing is ever evaluated."""

import ast
import csv
import io
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from strideproof.models.ir.errors import InputError
from strideproof.models.ir.form.foreign import Skip

_DELIMITERS = ",;\t|"
_MOST_TITLE_ROWS = 50
_MOST_CELL_CHARS = 20000
_WORDS = {"true": True, "false": False, "none": None, "inf": float("inf"), "nan": float("nan")}
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2212\u2013", "''\"\"--")


@dataclass(frozen=True, slots=True)
class Cells:
    """One row, by the plain names of its columns. `spare` cells lie beyond the last column."""

    texts: dict[str, str]
    spare: int = 0

    def text(self, column: str) -> str:
        return self.texts.get(column, "")

    def value(self, column: str, required: bool = False) -> Any:
        """The cell as a literal, or None if it is empty."""
        if self.spare:
            raise Skip(f"it has {self.spare} more cells than columns; quote cells that hold commas")
        text = self.text(column)
        if required and not text:
            raise Skip(f"{column} is empty or missing")
        return literal(text, column) if text else None

    def scalar(self, column: str) -> Any:
        """A cell that holds one value, so that a comma in it can only be a decimal comma."""
        text = self.text(column)
        return (
            float(text.replace(",", "."))
            if re.fullmatch(r"[-+]?\d+,\d+", text)
            else self.value(column)
        )


def _column(heading: str) -> str:
    return re.sub(r"[\s-]+", "_", unicodedata.normalize("NFKC", heading).strip().strip('"').lower())


def _rows(text: str, delimiter: str) -> Iterator[list[str]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        yield from reader
    except csv.Error as error:
        raise InputError(f"line {reader.line_num}: {error}; look for an unclosed quote") from None


def read(text: str, marks: Sequence[str]) -> list[Cells] | None:
    """The rows below the first heading that has all the columns `marks`; None if there is none."""
    lines = text.split("\n")
    for delimiter in _DELIMITERS:
        for at, line in enumerate(islice(lines, _MOST_TITLE_ROWS)):
            headings = [_column(cell) for cell in line[:_MOST_CELL_CHARS].split(delimiter)]
            if set(marks) <= set(headings):
                return _table(_rows("\n".join(lines[at:]), delimiter))
    return None


def _table(rows: Iterator[list[str]]) -> list[Cells]:
    columns = [_column(cell) for cell in next(rows)]
    for column in filter(None, columns):
        if columns.count(column) > 1:
            raise InputError(f"column {column!r} appears twice; keep one")
    table = []
    for row in rows:
        cells = [cell.strip() for cell in row]
        if any(cells) and [_column(cell) for cell in cells] != columns:
            spare = sum(map(bool, cells[len(columns) :]))
            table.append(Cells(dict(zip(columns, cells, strict=False)), spare))
    return table


def literal(text: str, column: str, makers: Mapping[str, Callable[..., Any]] | None = None) -> Any:
    """Numbers, strings, tuples, lists and dicts. A bare word is a string, or true, false, inf.

    With `makers`, so is a dotted name, and `NAME(...)` is what that maker gives.
    """
    problem = Skip(f"{column} is {text[:40]!r}, not a literal")
    if len(text) > _MOST_CELL_CHARS:
        raise Skip(f"{column} is over the limit of {_MOST_CELL_CHARS} characters")

    def convert(node: ast.expr | None) -> Any:
        if isinstance(node, ast.Constant) and isinstance(node.value, int | float | str | None):
            return node.value
        if isinstance(node, ast.Name):
            return _WORDS.get(node.id.lower(), node.id)
        if isinstance(node, ast.Tuple | ast.List):
            return [convert(item) for item in node.elts]
        if isinstance(node, ast.Dict):
            return {
                str(convert(k)): convert(v) for k, v in zip(node.keys, node.values, strict=True)
            }
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub | ast.UAdd):
            operand = convert(node.operand)
            if isinstance(operand, int | float):
                return -operand if isinstance(node.op, ast.USub) else operand
        if makers and isinstance(node, ast.Attribute):
            return ast.unparse(node)
        if makers and isinstance(node, ast.Call) and (make := makers.get(ast.unparse(node.func))):
            named = {str(one.arg): convert(one.value) for one in node.keywords}
            return make(*map(convert, node.args), **named)
        raise problem

    plain = " ".join(unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY).split())
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return convert(ast.parse(plain, mode="eval").body)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise problem from None
