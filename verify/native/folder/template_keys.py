"""Tiling keys that stand for the template arguments of an entry (ASCENDC_TPL)."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from strideproof.models.ir.errors import InputError
from strideproof.verify.native import sources
from strideproof.verify.native.folder.definition import Definition
from strideproof.verify.native.host_library import Rows

MOST_KEYS = 200_000
_NUMBER, _TYPE = "u", "t"  # the letters of host/template_keys.h


@dataclass(frozen=True, slots=True)
class _Field:
    letter: str
    bits: int
    values: Sequence[int]

    def choices(self, wanted: Sequence[int], definition: Definition) -> Iterator[tuple[int, str]]:
        """The bits and the C++ text of each value that can be built."""
        types = {code: text for text, _, code in sources.C_TYPES.values()}
        for value in wanted:
            if self.letter == _NUMBER:
                if value in self.values:
                    yield self.values.index(value), str(value)
            elif self.letter != _TYPE:
                yield value, str(value)
            else:
                yield from ((c, types[c]) for c in _dtype_codes(value, definition) if c in types)


def _dtype_codes(value: int, definition: Definition) -> Collection[int]:
    """A negative value names an operand, and stands for all its dtypes."""
    if value >= 0:
        return [value]
    at, is_output = divmod(-1 - value, 2)
    ports = (definition.outputs if is_output else definition.inputs)[at : at + 1]
    return sorted({sources.C_TYPES[dtype][2] for port in ports for dtype in port.dtypes if dtype})


def selected_keys(
    rows: Rows, files: Collection[Path], definition: Definition
) -> Mapping[int, str] | None:
    """Every key that these headers select, with its template arguments. The first is lowest."""
    declared: dict[str, _Field] = {}
    selections: dict[tuple[str, str], dict[str, list[int]]] = {}
    wanted = {row[1] for row in rows if row[0] in ("key", "select")}
    wanted = {file for file in wanted if Path(os.path.realpath(file)) in files}
    for kind, file, *row in (row for row in rows if row[0] in ("key", "select")):
        number, name, letter, bits, *values = row
        if file in wanted and kind == "key" and name:
            declared[name] = _Field(letter, int(bits), list(map(int, values)))
        elif file in wanted and kind == "select":
            selections.setdefault((file, number), {})[name] = list(map(int, values))
    if not declared:
        return None
    keys: dict[int, str] = {}
    for selection in selections.values():
        shift, columns = 0, []
        for name, field in declared.items():
            choices = field.choices(selection.get(name, field.values), definition)
            columns.append([(bits << shift, text) for bits, text in choices])
            shift += field.bits
        for choice in product(*columns):
            keys[sum(bits for bits, _ in choice)] = ", ".join(text for _, text in choice)
            if len(keys) > MOST_KEYS:
                raise InputError(f"ASCENDC_TPL_SEL selects over {MOST_KEYS:,} keys; narrow it")
    return dict(sorted(keys.items()))
