"""A finding in a reader's terms: values in tables, source with its lines, a ready bug report."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timezone
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np

from strideproof.models.ir.casefile import dumps
from strideproof.models.ir.errors import InputError
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.tensor import Tensor
from strideproof.models.ir.textfile import read_text
from strideproof.verify.campaign.folder import Campaign
from strideproof.verify.compare import show
from strideproof.verify.findings.evidence import Wrong, window
from strideproof.verify.findings.saved import SavedFinding
from strideproof.verify.report.content import caption
from strideproof.verify.targets.conditions import found_with
from strideproof.verify.targets.folder_options import PREFIX

_MOST_CASE_CHARS = 6000
_MOST_LISTED_ELEMS = 4096
_MOST_COVERED_LINES = 30_000
_SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".inc", ".asc")


class ValueRow(NamedTuple):
    """`label` is the coordinate of the first cell. A cell has its text, and whether it is off."""

    label: str
    cells: Sequence[tuple[str, bool]]


def _coordinate(shape: Sequence[int], position: int) -> tuple[int, ...]:
    places = []
    for size in reversed(shape):
        position, place = divmod(position, max(size, 1))
        places.append(place)
    return tuple(places[::-1])


def _row(shape: Sequence[int], start: int, texts: Sequence[str], off: Sequence[int]) -> ValueRow:
    label = str(list(_coordinate(shape, start))) if shape else ""
    return ValueRow(label, [(text, at in off) for at, text in enumerate(texts)])


def input_rows(tensor: Tensor, wrong: Wrong | None = None) -> list[ValueRow]:
    """Its first elements, or those of the first wrong one if the result starts with its axes.

    A fill is worked out only for those.
    """
    rows, source, at = [], tensor.source, 0
    if wrong and wrong.positions and wrong.shape[: len(tensor.shape)] == tensor.shape:
        at = wrong.positions[0] // prod(wrong.shape[len(tensor.shape) :])
    for run in window(tensor.shape, at):
        coordinates = (_coordinate(tensor.shape, position) for position in run)
        places = np.array(
            [tensor.offset + sum(map(int.__mul__, one, tensor.strides)) for one in coordinates]
        )
        values = source.at(places, tensor.dtype) if isinstance(source, Fill) else source[places]
        rows.append(_row(tensor.shape, run.start, list(map(show, values)), ()))
    return rows


def output_rows(finding: SavedFinding, side: str) -> list[ValueRow]:
    """`side` is `got` or `wanted`."""
    wrong = finding.found.wrong
    if wrong is None:
        return []
    return [_row(wrong.shape, one.start, getattr(one, side), one.wrong) for one in wrong.rows]


def _fenced(text: str, language: str = "") -> str:
    """No text can end the fence early."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _as_text(rows: Sequence[ValueRow]) -> str:
    return "\n".join(
        f"{row.label} {' '.join(text + '*' * off for text, off in row.cells)}".strip()
        for row in rows
    )


def bug_report(campaign: Campaign, finding: SavedFinding) -> str:
    """In Markdown. All that came from a user or a target stands in a fence."""
    record, found, case = finding.record, finding.found, finding.case
    cause = [caption(finding), record.message or ""]
    cause += [f"It needs: {'; '.join(found.needs)}"] if found.needs else []
    cause += [f"Found with {found_with(record)}"] if found_with(record) else []
    for excerpt in found.source:
        named = "".join(excerpt.text[excerpt.line - excerpt.first :][:1]).strip()
        cause.append(f"{excerpt.path}:{excerpt.line}: {named}")
    parts = ["## Cause", _fenced("\n".join(cause)), "## Expected and got"]
    if found.wrong and found.wrong.rows:
        wanted, got = (_as_text(output_rows(finding, side)) for side in ("wanted", "got"))
        name = found.wrong.output
        parts.append(_fenced(f"Expected {name}:\n{wanted}\n\nGot {name} (* is wrong):\n{got}"))
    else:
        right = "the reference's values" if record.kind == "mismatch" else f"no {record.kind}"
        parts.append(_fenced(f"Expected: {right}\nGot: {record.message}"))
    parts += ["## Repro", _fenced(campaign.command(finding), "sh")]
    listed = sum(
        one.source.size for one in case.inputs.values() if not isinstance(one.source, Fill)
    )
    text = dumps(replace(case, finding=None)) if listed <= _MOST_LISTED_ELEMS else ""
    if 0 < len(text) <= _MOST_CASE_CHARS:
        parts += ["The case file in that command:", _fenced(text, "json")]
    else:
        parts.append("The case file in that command is too long to paste; attach it.")
    versions = (found.versions or campaign.state.versions).items()
    parts += ["## Versions", _fenced(", ".join(f"{name} {one}" for name, one in versions))]
    return "\n\n".join(parts) + "\n"


class CoveredFile(NamedTuple):
    """Each of `lines` has its text, and how many cases reached it, or None if it has no code."""

    name: str
    lines: Sequence[tuple[str, int | None]]
    note: str = ""


def covered_files(campaign: Campaign) -> Iterator[CoveredFile]:
    """The source as it is now. Files are named from above the operator's folder or a sibling."""
    code, room = campaign.code, _MOST_COVERED_LINES
    targets = (one for one in campaign.state.settings.targets if one.startswith(PREFIX))
    homes = [home for one in targets for home in Path(one.removeprefix(PREFIX)).resolve().parents]
    for name, counts in code.lines.items() if code else ():
        is_source = Path(name).suffix in _SOURCE_SUFFIXES and ".." not in Path(name).parts
        tries = (home / name for home in homes if is_source and not Path(name).is_absolute())
        try:
            path = next(one for one in tries if one.is_file())
            texts = read_text(path).rstrip("\n").split("\n")
        except (StopIteration, InputError):
            yield CoveredFile(name, (), "Its source is not where the campaign's target says.")
            continue
        if (room := room - len(texts)) < 0:
            yield CoveredFile(name, (), "The page has no room for its source.")
            continue
        changed = _changed_since(path, campaign.state.updated)
        note = "This file is newer than the campaign, so the marks may be off." * changed
        yield CoveredFile(name, [(one, counts.get(n)) for n, one in enumerate(texts, 1)], note)


def _changed_since(path: Path, stamp: str) -> bool:
    changed = datetime.fromtimestamp(int(path.stat().st_mtime), timezone.utc)
    return changed.isoformat() > stamp
