"""Saved tensors as one call of an op."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from strideproof.models.ir.case import Case
from strideproof.models.ir.casefile import from_document, parse_json
from strideproof.models.ir.dtypes import DTYPES, NAMES, Array
from strideproof.models.ir.errors import CaseError, InputError, suggest
from strideproof.models.ir.form.attributes import Axes, Axis, Reduce
from strideproof.models.ir.form.declaration import IndexedOp
from strideproof.models.ir.form.foreign import Foreign, Skip, TableRow, TableTensor
from strideproof.models.ir.form.operands import Data
from strideproof.models.ir.ops import NamedOp
from strideproof.models.ir.textfile import read_text
from strideproof.verify.formats.reading import calls, sheet
from strideproof.verify.formats.reading.cells import dtype_of, shape_of
from strideproof.verify.formats.reading.dump_files import Contents

MANIFEST = "manifest.json"
_MOST_NAMED = 12
_MOST_ATTRIBUTE_ELEMS = 64


class _Entry(msgspec.Struct):
    name: str
    file: str
    dtype: str
    shape: list[int]
    strides: list[int] | None = None
    offset: int = 0


class _Output(msgspec.Struct):
    name: str


class _Manifest(msgspec.Struct):
    inputs: list[_Entry]
    nodes: list[dict[str, Any]]
    outputs: list[_Output]


def from_manifest(folder: Path) -> Case:
    """A folder as `export --to bin` writes it."""
    try:
        manifest = msgspec.convert(parse_json(read_text(folder / MANIFEST)), _Manifest)
    except (msgspec.ValidationError, CaseError) as error:
        raise InputError(f"{MANIFEST}: {error}") from None
    inputs = {one.pop("name"): one for one in map(msgspec.structs.asdict, manifest.inputs)}
    outputs = [one.name for one in manifest.outputs]
    document = {"format": 1, "inputs": inputs, "nodes": manifest.nodes, "outputs": outputs}
    return from_document(document, folder)


def typed(contents: Contents, types: Mapping[str, str]) -> Contents:
    """Each of `types` is `DTYPE` or `DTYPE:2x3`, and says how to read a tensor's bytes."""
    made = dict(contents)
    for name, text in types.items():
        key = name if name in made else name.rpartition(".")[0] or name
        if not isinstance(made.get(key), np.ndarray):
            raise InputError(f"--tensor: there is no tensor {name!r}; {suggest(name, made)}")
        word, colon, sizes = text.partition(":")
        try:
            dtype = DTYPES[dtype_of(word)]
            shape = shape_of(re.findall(r"[^\sx,*()\[\]]+", sizes)) if colon else made[key].shape
        except (Skip, CaseError) as error:
            raise InputError(f"--tensor {name}: {error}; write NAME=float32:2x3") from None
        if (needed := prod(shape) * dtype.itemsize) != made[key].nbytes:
            raise InputError(
                f"{key} has {made[key].nbytes:,} bytes, and {dtype.name} {list(shape)} takes "
                f"{needed:,}; correct --tensor {name}=DTYPE:2x3, or save the file again"
            )
        made[key] = np.ascontiguousarray(made[key]).reshape(-1).view(dtype).reshape(shape)
    return made


def array_of(name: str, value: object) -> Array:
    if not isinstance(value, np.ndarray):
        raise InputError(f"{name} is {str(value)[:60]}, which has no counterpart")
    if value.dtype not in NAMES and value.dtype.kind == "V":
        example = "float32:2x3" if value.itemsize == 1 else "bfloat16"
        raise InputError(f"{name} is raw bytes; say what they are, as in --tensor {name}={example}")
    native = value if value.dtype.isnative else value.astype(value.dtype.newbyteorder("="))
    if native.dtype not in NAMES:
        raise InputError(f"{name} has dtype {native.dtype}, which has no counterpart")
    return native


def case_of(
    contents: Contents, named: NamedOp | None, settings: Mapping[str, str], notes: list[str]
) -> Case:
    """`settings` has attributes, and for an operand the name of its tensor."""
    if named is None or not isinstance(op := named.op, IndexedOp):
        raise InputError(f"holds {_listed(contents)}; name the indexed op to call with --op")
    for name in settings.keys() - {*op.args, *op.attrs}:
        fix = suggest(name, [*op.attrs, *op.args])
        raise InputError(f"--set: {op.name} has no attribute or operand {name!r}; {fix}")
    chosen = dict(_operands(op, contents, settings))
    tensors = {
        role: [_tensor(op, role, k, contents) for k in keys] for role, keys in chosen.items()
    }
    operands: dict[str, Any] = {
        role: some if op.variadic and role == op.args[-1] else some[0]
        for role, some in tensors.items()
    }
    attrs: dict[str, Any] = dict(named.alias.fixed)
    used = {key for keys in chosen.values() for key in keys}
    for name, attribute in op.attrs.items():
        others = ["dim"] * isinstance(attribute, Axis) + ["reduction"] * isinstance(
            attribute, Reduce
        )
        if name in settings:
            value = _setting(name, settings[name])
        elif key := next((one for one in (name, *others) if one in contents), None):
            value = _plain(key, contents[key])
            used.add(key)
        else:
            continue
        is_list = attribute.kind == "ints" and not isinstance(value, list)
        attrs[name] = [value] if is_list else value
    try:
        row = TableRow(op.name, [], attrs)
        case = calls.from_named(op, Foreign(f"aten:{op.name}"), row, operands, 0).case
    except (Skip, CaseError) as error:
        unset = isinstance(error, CaseError) and error.field in op.attrs.keys() - attrs.keys()
        fix = f" with --set {error.field}=VALUE" if unset and isinstance(error, CaseError) else ""
        raise InputError(f"is no call of {op.name}: {error}{fix}") from None
    for name, value in case.nodes[0].attrs.items():
        if name not in attrs and isinstance(op.attrs[name], Axis | Axes | Reduce):
            notes.append(f"{name} is taken to be {value}; change that with --set {name}=VALUE")
    if unused := [key for key in contents if key not in used]:
        notes.append(f"not used: {_listed(unused)}")
    return replace(case, title=op.name)


def _operands(
    op: IndexedOp, contents: Contents, settings: Mapping[str, str]
) -> Iterator[tuple[str, list[str]]]:
    """The names of each operand's tensors. A dump that names none has them in order."""
    arrays = [key for key, value in contents.items() if isinstance(value, np.ndarray)]
    in_order = bool(arrays) and all(re.fullmatch(r"(arr_)?[\d.]+", key) for key in arrays)
    if in_order and settings.keys().isdisjoint(op.args):
        extra = len(arrays) > len(op.args) and not op.variadic
        if extra or len(arrays) < len(op.args) - len(op.optional):
            raise InputError(
                f"holds {_listed(arrays)}, and {op.name} takes {', '.join(op.args)}; "
                "say which is which with --set OPERAND=NAME"
            )
        for at, role in enumerate(op.args[: len(arrays)]):
            yield role, arrays[at:] if role == op.args[-1] else [arrays[at]]
        return
    for role in op.args:
        many = op.variadic and role == op.args[-1]
        if role in settings:
            keys = settings[role].split(",") if many else [settings[role]]
        elif many and role not in contents:
            numbered = (re.fullmatch(rf"{role}[._]?(\d+)", key) for key in arrays)
            keys = [m[0] for m in sorted(filter(None, numbered), key=lambda m: int(m[1]))]
        else:
            keys = [role] * (role in contents)
        for key in set(keys) - contents.keys():
            raise InputError(f"--set {role}: there is no tensor {key!r}; {suggest(key, arrays)}")
        if keys:
            yield role, keys
        elif role not in op.optional:
            raise InputError(
                f"has no tensor {role!r} for {op.name}({', '.join(op.args)}), only "
                f"{_listed(arrays)}; rename one, or add --set {role}=NAME"
            )


def _tensor(op: IndexedOp, role: str, key: str, contents: Contents) -> TableTensor:
    """A plain number among the data takes the dtype of the first operand."""
    value, first = contents[key], contents.get(op.args[0])
    if isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63):
        number = TableTensor.of(np.array(value))
        if isinstance(op.signature.operands[role], Data) and isinstance(first, np.ndarray):
            return number.spread(TableTensor.of(array_of(op.args[0], first)))
        return number
    return TableTensor.of(array_of(key, value))


def _setting(name: str, text: str) -> Any:
    try:
        return None if text == "null" else sheet.literal(text, f"--set {name}")
    except Skip as error:
        raise InputError(str(error)) from None


def _plain(name: str, value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return list(value) if isinstance(value, tuple) else value
    if value.size > _MOST_ATTRIBUTE_ELEMS or value.dtype.kind == "V":
        raise InputError(f"{name} cannot be read as an attribute; give it with --set {name}=VALUE")
    return (value.astype(str) if value.dtype.kind == "S" else value).tolist()


def _listed(names: Contents | list[str]) -> str:
    shown = ", ".join(name[:40] for name in list(names)[:_MOST_NAMED]) or "nothing"
    return shown + f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
