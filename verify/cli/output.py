"""Printing and exit status. Text from users is never read as markup or as terminal codes."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

import typer

from strideproof.models.ir.text import escaped

OK, FOUND, BAD_INPUT, UNDECIDED = 0, 1, 2, 3
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], escaped(text))


def say(text: str = "", color: str | None = None) -> None:
    typer.secho(printable(text), fg=color)


def warn(text: str) -> None:
    """To standard error, so that `--json` output stays one object."""
    typer.secho(printable(text), err=True, fg="yellow")


def refuse(message: str) -> None:
    """Say on one line what is wrong with the input."""
    typer.echo(f"strideproof: {printable(message)}".replace("\n", "\\n"), err=True)


def emit_json(document: dict[str, Any]) -> None:
    """ASCII. A path that is not valid Unicode keeps its bytes, as `os.fsdecode` has them."""
    json.dump(document, sys.stdout, indent=2)
    print()


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Columns of plain text, with numbers to the right. Long cells are never cut."""
    cells = [list(row) for row in rows]
    numeric = [all(isinstance(row[c], int) for row in cells) for c in range(len(header))]
    texts = [[f"{v:,}" if isinstance(v, int) else str(v) for v in row] for row in [header, *cells]]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    for at, row in enumerate(texts):
        parts = zip(row, widths, numeric, strict=True)
        line = "  ".join(text.rjust(w) if right else text.ljust(w) for text, w, right in parts)
        typer.secho(printable(line.rstrip()), bold=at == 0)


def finish(found: bool = False, undecided: bool = False) -> NoReturn:
    raise typer.Exit(FOUND if found else UNDECIDED if undecided else OK)
