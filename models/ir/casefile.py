"""Case files, format 1: the only reader, and the way in to the only writer."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from math import prod
from pathlib import Path
from typing import Any, TypeVar, cast

import msgspec
import numpy as np

from strideproof.models.ir import binary, schema
from strideproof.models.ir.case import Case, Node, Record
from strideproof.models.ir.casewriter import dumps as dumps
from strideproof.models.ir.casewriter import to_document as to_document
from strideproof.models.ir.dtypes import (
    COMPLEX,
    DTYPES,
    INEXACT,
    Array,
    from_parts,
    integer_range,
    round_to,
)
from strideproof.models.ir.dynamic import Dynamic
from strideproof.models.ir.errors import CaseError, InputError, suggest
from strideproof.models.ir.fill import Fill, Unique
from strideproof.models.ir.ops import OPS
from strideproof.models.ir.outcome import KINDS
from strideproof.models.ir.schema import FORMAT
from strideproof.models.ir.settings import PRESETS, Alignment, Machine
from strideproof.models.ir.tensor import Shape, Tensor, check_dtype, check_shape, row_major
from strideproof.models.ir.textfile import read_text, write_atomic

T = TypeVar("T")

_SPECIALS = {"nan": np.nan, "inf": np.inf, "+inf": np.inf, "-inf": -np.inf}
_NODE_KEYS: dict[str, Any] = {"op": str, "args": list[str | None], "out": str | list[str]}


def read_case(path: str | Path, runnable: bool = True) -> Case:
    """Read and validate a case. Without `runnable` it may be too large to allocate."""
    text = read_text(path)
    try:
        return loads(text, runnable, Path(path).parent)
    except CaseError as error:
        raise InputError(f"{path}: {error}") from None


def write_case(case: Case, path: str | Path, most_listed: int = binary.MOST_LISTED_ELEMS) -> None:
    """A storage of over `most_listed` elements goes to a binary file beside the case file."""
    files = {
        name: binary.store(tensor.storage(), Path(path).parent)
        for name, tensor in case.inputs.items()
        if isinstance(tensor.source, np.ndarray) and tensor.storage_elems > most_listed
    }
    write_atomic(path, dumps(case, files))


def loads(text: str, runnable: bool = True, folder: Path | None = None) -> Case:
    case = from_document(parse_json(text), folder)
    if runnable:
        case.check_runnable()
    return case


def parse_json(text: str) -> Any:
    """JSON, refusing a repeated key, whose first value would silently be lost."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found:
                raise CaseError(key, "appears twice in one object; keep one")
            found[key] = value
        return found

    if not text.strip():
        raise CaseError("", "the file is empty; write a JSON document")
    try:
        document = json.loads(text, object_pairs_hook=unique)
        if re.search(r"\\u[dD][89a-fA-F]", text):
            json.dumps(document, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        raise CaseError(
            f"line {error.lineno}, column {error.colno}",
            f"not valid JSON ({error.msg}); check commas, double quotes and brackets",
        ) from None
    except CaseError:
        raise
    except UnicodeEncodeError:
        raise CaseError("", "a \\u escape is half of a surrogate pair; complete it") from None
    except (RecursionError, ValueError):
        raise CaseError("", "is nested too deeply or has an overlong number; fix it") from None
    return document


@contextmanager
def _at(field: str) -> Iterator[None]:
    try:
        yield
    except CaseError as error:
        raise error.within(field) from None


def _convert(value: Any, form: type[T]) -> T:
    """Validate against the schema, with errors in the case file's own terms."""
    known = schema.KEYS.get(form)
    if known is not None and isinstance(value, dict):
        for key in value:
            if key not in known:
                raise CaseError(key, f"unknown key; {suggest(key, known)}")
        # Convert the parts first: msgspec's own paths leave out the keys of a mapping.
        for key, (part_form, many) in schema.PARTS.get(form, {}).items():
            part = value.get(key)
            if isinstance(part, dict):
                for name, item in part.items() if many else [(None, part)]:
                    if isinstance(item, dict) or part_form is not schema.ExpectDoc:
                        with _at(f"{key}.{name}" if many else key):
                            _convert(item, part_form)
    try:
        return msgspec.convert(value, form)
    except msgspec.ValidationError as error:
        problem, _, where = str(error).partition(" - at `$")
        if missing := re.fullmatch(r"Object missing required field `(.*)`", problem):
            raise CaseError(missing[1], "is missing; add it") from None
        problem = problem.replace("`", "").replace(" | null", "").replace(" | ", " or ")
        problem = problem[0].lower() + problem[1:]
        raise CaseError(where.strip(".`"), f"{problem}; correct the value") from None


def from_document(document: Any, folder: Path | None = None) -> Case:
    """A case from parsed JSON. The binary files that it names are in `folder`."""
    if not isinstance(document, dict):
        raise CaseError("", "is not a case; write one object with format, inputs, nodes, outputs")
    version = document.get("format", FORMAT)
    if version != FORMAT or type(version) is not int:
        raise CaseError(
            "format",
            f"is {json.dumps(version)[:20]}; write the integer {FORMAT}, or upgrade strideproof",
        )
    doc = _convert(document, schema.CaseDoc)
    inputs, nodes = {}, []
    for name, tensor in doc.inputs.items():
        with _at(f"inputs.{name}"):
            inputs[name] = _tensor(tensor, doc.symbols, folder)
    for at, node in enumerate(doc.nodes):
        with _at(f"nodes[{at}]"):
            nodes.append(_node(node, doc.symbols))
    case = Case(
        inputs,
        tuple(nodes),
        tuple(doc.outputs),
        machine=_machine(doc.machine),
        alignment=_alignment(doc.alignment),
        templates=None if doc.templates is None else tuple(doc.templates),
        title=doc.title,
        origin=doc.origin,
        finding=_record(doc.finding),
    )
    return _with_expect(case, doc.expect) if doc.expect else case


def _extents(values: Sequence[int | str], symbols: Mapping[str, int], field: str) -> Shape:
    with _at(field):
        return tuple(_formula(v, symbols) if isinstance(v, str) else v for v in values)


def _formula(text: str, symbols: Mapping[str, int]) -> int:
    number = Dynamic(text, symbols)
    return number if number.symbols else int(number)


def _tensor(doc: schema.TensorDoc, symbols: Mapping[str, int], folder: Path | None) -> Tensor:
    check_dtype(doc.dtype)
    shape = _extents(doc.shape, symbols, "shape")
    check_shape(shape)
    strides = row_major(shape) if doc.strides is None else _extents(doc.strides, symbols, "strides")
    source: Array | Fill
    if doc.data is not None and doc.fill is not None:
        raise CaseError("fill", 'comes together with "data"; keep one of them')
    if doc.file is not None:
        if doc.data is not None or doc.fill is not None:
            raise CaseError("file", 'comes together with "data" or "fill"; keep one of them')
        source = binary.load(doc.file, doc.dtype, folder)
    elif doc.fill is not None:
        unique = (
            None if doc.fill.unique is None else Unique(*msgspec.structs.astuple(doc.fill.unique))
        )
        source = Fill(doc.fill.seed, doc.fill.low, doc.fill.high, unique)
    elif doc.data is None and 0 not in shape:
        raise CaseError("data", 'is missing; give "data" or "fill"')
    else:
        source = _array(doc.data or [], doc.dtype)
    return Tensor(doc.dtype, shape, strides, doc.offset, source)


def _array(data: Sequence[schema.Element], dtype: str) -> Array:
    def bad(at: int, fix: str) -> CaseError:
        return CaseError(f"data[{at}]", f"{str(data[at])[:40]!r} does not fit {dtype}; {fix}")

    if dtype in COMPLEX:
        pairs = [value if isinstance(value, tuple) else (value, 0) for value in data]
        return from_parts(*(_array([pair[p] for pair in pairs], COMPLEX[dtype]) for p in (0, 1)))
    if dtype not in INEXACT:
        least, greatest = integer_range(dtype)
        for at, value in enumerate(data):
            if isinstance(value, str | tuple) or not least <= value <= greatest or value % 1:
                raise bad(at, f"use an integer from {least} to {greatest}")
        return np.array([int(cast(float, value)) for value in data], DTYPES[dtype])
    wide = np.empty(len(data))
    for at, value in enumerate(data):
        try:
            wide[at] = _SPECIALS[value.lower()] if isinstance(value, str) else value
        except (KeyError, OverflowError, TypeError, ValueError):
            raise bad(at, 'use a number, "nan", "inf" or "-inf"') from None
    values = round_to(wide, dtype)
    lost = (np.isfinite(wide) != np.isfinite(values)) | (np.isnan(wide) != np.isnan(values))
    for overflow in np.flatnonzero(lost)[:1]:
        infinite = np.isinf(values[overflow])
        raise bad(int(overflow), "use a smaller number" + ', or "inf"' * bool(infinite))
    return values


def _node(doc: Mapping[str, Any], symbols: Mapping[str, int]) -> Node:
    attrs = {key: value for key, value in doc.items() if key not in _NODE_KEYS}
    for key, form in _NODE_KEYS.items():
        if key not in doc:
            typos = [other for other in attrs if suggest(other, _NODE_KEYS).endswith(f"{key!r}?")]
            if typos:
                raise CaseError(typos[0], f"unknown key; did you mean {key!r}?")
            raise CaseError(key, "is missing; add it")
        with _at(key):
            _convert(doc[key], form)
    if doc["op"] == "broadcast" and isinstance(attrs.get("shape"), list):
        attrs["shape"] = _extents(attrs["shape"], symbols, "shape")
    outs = [doc["out"]] if isinstance(doc["out"], str) else doc["out"]
    if not outs:
        raise CaseError("out", "is empty; name each result")
    roles = OPS[doc["op"]].args if doc["op"] in OPS else ()
    absent = tuple(role for role, arg in zip(roles, doc["args"], strict=False) if arg is None)
    if roles and len(absent) < doc["args"].count(None):
        raise CaseError("args", "has null where there is no optional operand; remove it")
    args = tuple(arg for arg in doc["args"] if arg is not None)
    return Node(doc["op"], args, outs[0], attrs, tuple(outs[1:]), absent)


def _machine(doc: schema.MachineDoc | None) -> Machine:
    given = {} if doc is None else msgspec.structs.asdict(doc)
    preset = given.pop("preset", None)
    if preset is not None and preset.lower() not in PRESETS:
        raise CaseError("machine.preset", f"unknown chip {preset!r}; {suggest(preset, PRESETS)}")
    base = Machine() if preset is None else PRESETS[preset.lower()]
    return replace(base, **{key: value for key, value in given.items() if value is not None})


def _alignment(doc: schema.AlignmentDoc | None) -> Alignment | None:
    if doc is None:
        return None
    vectorized = None if doc.vectorized is None else tuple(doc.vectorized)
    return Alignment(doc.strategy, vectorized, {k: tuple(v) for k, v in doc.output_strides.items()})


def _record(doc: schema.FindingDoc | None) -> Record | None:
    if doc is None:
        return None
    if doc.kind is not None and doc.kind not in KINDS:
        raise CaseError("finding.kind", f"unknown kind {doc.kind!r}; {suggest(doc.kind, KINDS)}")
    return Record(**{**msgspec.structs.asdict(doc), "faults": tuple(doc.faults)})


def _with_expect(case: Case, docs: Mapping[str, schema.ExpectDoc | str]) -> Case:
    if docs == {"error": "index"}:
        return replace(case, expect_index_error=True)
    expect = {}
    for name, doc in docs.items():
        with _at(f"expect.{name}"):
            if isinstance(doc, str):
                raise CaseError("", 'give "shape" and "data", or only {"error": "index"}')
            if name not in case.outputs:
                raise CaseError("", f"is no output; {suggest(name, case.outputs)}")
            check_shape(doc.shape)
            if len(doc.data) != prod(doc.shape):
                raise CaseError("data", f"has {len(doc.data)} elements; give {prod(doc.shape)}")
            expect[name] = _array(doc.data, case.types[name].dtype).reshape(doc.shape)
    return replace(case, expect=expect)
