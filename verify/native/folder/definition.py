"""An operator's operands and attributes, from the calls that its OpDef made."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal

import numpy as np

from strideproof.models.ir.errors import InputError
from strideproof.verify.native import sources
from strideproof.verify.native.folder.build_files import chip_of
from strideproof.verify.native.host_build import FORMATS
from strideproof.verify.native.host_library import Rows

Presence = Literal["required", "optional", "list"]
AttrKind = Literal["int", "float", "bool", "str", "ints", "floats", "bools", "int_lists"]
_Calls = dict[str, list[str]]  # the arguments of each method that was called
_Subjects = dict[tuple[str, str], _Calls]  # by side and name

_OPTIONAL, _DYNAMIC, _VIRTUAL = "1", "3", "4"
_FOLLOWS = {"DataType": "01", "Format": "02"}
_KINDS: dict[str, AttrKind] = {
    **{"Int": "int", "Float": "float", "Bool": "bool", "String": "str", "ListInt": "ints"},
    **{"ListFloat": "floats", "ListBool": "bools", "ListListInt": "int_lists"},
}
_FORMAT_NAMES = {code: name for name, code in FORMATS.items()}


@dataclass(frozen=True, slots=True)
class Port:
    """An input or output. All ports have one dtype and format for each column of the definition.

    A dtype is None if strideproof lacks it. `value_depend` marks an input whose values the tiling
    or the inference reads, and `takes_views` one that may come with its own strides. The framework
    fills an output with its column's `init_values` before the launch. The kernel decides the shape
    of a `computed` output, and reports it in a parameter of its own behind the outputs.
    """

    name: str
    presence: Presence
    dtypes: tuple[str | None, ...]
    formats: tuple[str, ...]
    value_depend: bool = False
    takes_views: bool = False
    init_values: tuple[float, ...] | None = None
    computed: bool = False


@dataclass(frozen=True, slots=True)
class Attr:
    """A list's default is a tuple. One that declares none has zero, or nothing."""

    name: str
    kind: AttrKind
    required: bool
    default: object


@dataclass(frozen=True, slots=True)
class Definition:
    op_type: str
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    attrs: tuple[Attr, ...]

    @property
    def names(self) -> list[str]:
        """Of the inputs, the outputs and the attributes, each once."""
        ports = (port.name for port in (*self.inputs, *self.outputs))
        return list(dict.fromkeys([*ports, *(attr.name for attr in self.attrs)]))

    @property
    def columns(self) -> int:
        return len((*self.inputs, *self.outputs)[0].dtypes)


def read_definition(rows: Rows, op_type: str, chip: str) -> Definition:
    subjects = _subjects(rows, op_type, chip)
    ports = {
        key: calls
        for key, calls in subjects.items()
        if key[0] != "attr" and calls.get("ParamType") != [_VIRTUAL]
    }
    if not ports:
        raise InputError(
            f"the definition of {op_type} declares no input or output; check its OpDef"
        )
    table = _columns(ports, op_type)
    names = {code: dtype for dtype, (_, _, code) in sources.C_TYPES.items()}

    def side(which: str, marked: str) -> tuple[Port, ...]:
        listed = {int(row[2]) for row in rows if row[:2] == [marked, op_type]}
        made = []
        for at, key in enumerate(key for key in ports if key[0] == which):
            calls, dtypes = ports[key], table[key, "DataType"]
            presence = calls.get("ParamType", [""])[0]
            fills = tuple(map(float, calls.get("InitValue", ())))
            port = Port(
                key[1],
                "list"
                if presence == _DYNAMIC
                else "optional"
                if presence == _OPTIONAL
                else "required",
                tuple(map(names.get, dtypes)),
                tuple(_FORMAT_NAMES.get(code, "ND") for code in table[key, "Format"]),
                which == "input" and (at in listed or "ValueDepend" in calls),
                "IgnoreContiguous" in calls,
                (fills * len(dtypes))[: len(dtypes)] or None,
                which == "output" and (at in listed or "OutputShapeDependOnCompute" in calls),
            )
            made.append(port)
        return tuple(made)

    attrs = (_attr(name, calls) for (which, name), calls in subjects.items() if which == "attr")
    return Definition(op_type, side("input", "by_value"), side("output", "computed"), (*attrs,))


def _subjects(rows: Rows, op_type: str, chip: str) -> _Subjects:
    """What the chip's own configuration says replaces what the definition says for all."""
    configs: dict[str, _Subjects] = {}
    current: _Subjects = {}
    for kind, *row in rows:
        if kind == "config":
            current = {}
            if row[0] == op_type:
                configs[row[1]] = current
        elif kind in ("input", "output", "attr"):
            current.setdefault((kind, row[0]), {})[row[1]] = row[2:]
    common = configs.get("", {})
    own = configs.get(chip, next((v for name, v in configs.items() if chip_of(name) == chip), {}))
    for key, calls in own.items():
        merged = common.setdefault(key, {})
        for what in _FOLLOWS:
            if calls.keys() & {what, f"{what}List"}:
                merged.pop(what, None)
                merged.pop(f"{what}List", None)
        merged.update(calls)
    return common


def _columns(ports: _Subjects, op_type: str) -> Mapping[tuple[tuple[str, str], str], Sequence[int]]:
    """Plain lists pair up by position, and each of those columns meets every choice of the rest."""
    paired, chosen, followed = {}, {}, {}
    for key, calls in ports.items():
        for what, modes in _FOLLOWS.items():
            if calls.get(what):
                paired[key, what] = list(map(int, calls[what]))
            elif calls.get(f"{what}List"):
                chosen[key, what] = list(map(int, calls[f"{what}List"]))
            elif "Follow" in calls and calls["Follow"][0] in modes:
                followed[key, what] = ("input", calls["Follow"][1]), what
            elif what == "Format":
                paired[key, what] = [FORMATS["ND"]]
            else:
                raise InputError(f"{op_type}: the {key[0]} {key[1]} has no DataType; declare one")
    widths = {key[1]: len(codes) for (key, what), codes in paired.items() if what == "DataType"}
    width = max(widths.values(), default=1)
    if short := [name for name, count in widths.items() if count not in (1, width)]:
        raise InputError(f"{op_type}: {short[0]} lists {widths[short[0]]} dtypes, not {width}")
    columns = list(product(range(width), *chosen.values()))
    table = {key: [codes[c[0] % len(codes)] for c in columns] for key, codes in paired.items()}
    table |= {key: [c[at] for c in columns] for at, key in enumerate(chosen, 1)}
    for follower, leader in followed.items():
        if leader not in table:
            raise InputError(
                f"{op_type}: {follower[0][1]} follows {leader[0][1]}, which is no earlier input"
            )
        table[follower] = table[leader]
    return table


def _attr(name: str, calls: _Calls) -> Attr:
    method = next((method for method in calls if method in _KINDS), None)
    if method is None:
        raise InputError(f"the attribute {name} has no type; declare one, such as Int()")
    kind, words = _KINDS[method], calls[method]
    values = tuple(_value(kind, word) for word in words)
    required = calls.get("AttrType") != [_OPTIONAL]
    return Attr(name, kind, required, values if method.startswith("List") else values[0])


def _value(kind: AttrKind, word: str) -> object:
    if kind == "int_lists":
        return tuple(json.loads(word))
    if kind.startswith("float"):
        return float(str(np.float32(word)))
    return word if kind == "str" else word == "1" if kind.startswith("bool") else int(word)
