"""Calls that a folder's own tests make: rows of case tables, and shapes in tiling tests."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, combinations, islice, product, repeat
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from strideproof.models.ir.dtypes import DTYPES, INTEGERS, Array
from strideproof.models.ir.errors import CaseError
from strideproof.models.ir.form.foreign import Skip, TableTensor
from strideproof.models.ir.tensor import Shape
from strideproof.models.ir.textfile import read_text
from strideproof.verify.fit.candidates import AXIS
from strideproof.verify.formats.reading import sheet, ttk
from strideproof.verify.formats.reading.cells import mapping
from strideproof.verify.native.folder.definition import Definition
from strideproof.verify.native.folder.scripts import IsolatedScript

PLAIN_SHAPES = "plain shapes"
_MOST_MADE_UP = 30
_MOST_SAMPLE_ELEMS = 1 << 24
_SHAPE = re.compile(r"\{\s*\{([\d\s,]*)\}\s*,\s*\{\1\}\s*\}")  # a shape and its storage's
_ATTR = re.compile(r'"(\w+)"\s*,[^"{}]*?CreateFrom<[^()]*>\(\s*(\{[^{}]*\}|"[^"]*"|[^()]*?)\s*\)')
_MADE_UP: tuple[Shape, ...] = ((40, 30), (40,), (1,), (30,), (50,))


@dataclass(frozen=True)
class Example:
    """`tensors` has those of each input that is given. `values` has attributes, and inputs that the
    table spells out. `samples` has what the input script put into the integer inputs."""

    source: str
    tensors: Mapping[str, Sequence[TableTensor]]
    values: Mapping[str, Any] = field(default_factory=dict)
    outputs: Mapping[str, Shape] = field(default_factory=dict)
    samples: Mapping[str, Array] = field(default_factory=dict)

    @property
    def sizes(self) -> set[int]:
        return {size for some in self.tensors.values() for one in some for size in one.shape}

    @property
    def elements(self) -> int:
        return sum(prod(one.shape) for some in self.tensors.values() for one in some)


def examples(folder: Path, definition: Definition) -> Iterator[Example]:
    """The most telling first: tables, smallest rows first; tiling tests; then plain shapes."""
    tests = folder / "tests"
    rows = [row for path in sorted(tests.rglob("*.csv")) for row in _rows(path, definition)]
    yield from sorted((row for row in rows if _is_filled(row)), key=lambda row: row.elements)
    paths = sorted(tests.rglob("*tiling*.cpp"))
    tested = (one for path in paths for one in _tiling_tests(path, definition) if _is_filled(one))
    yield from sorted(tested, key=lambda one: -len(one.sizes))  # fewest sizes equal by chance
    needed = [port.name for port in definition.inputs if port.presence != "optional"]
    optional = [port.name for port in definition.inputs if port.presence == "optional"]
    for more in range(len(optional) + 1):
        yield from _made_up([*needed, *optional[:more]], definition)
    for flag in (one for one in definition.attrs if one.kind == "bool"):  # its default is refused
        for example in islice(_made_up(needed, definition), 2):
            yield replace(example, values={flag.name: not flag.default})


def _made_up(inputs: Sequence[str], definition: Definition) -> Iterator[Example]:
    others = sorted(product(range(len(_MADE_UP)), repeat=min(len(inputs[1:]), 4)), key=sum)
    for chosen in [
        (0,) * len(inputs),
        (1,) * len(inputs),
        *((0, *o) for o in others[:_MOST_MADE_UP]),
    ]:
        shapes = zip(inputs, (_MADE_UP[at] for at in chain(chosen, repeat(0))), strict=False)
        tensors = {name: [TableTensor("", shape)] for name, shape in shapes}
        first = _MADE_UP[sum(chosen[:1])]
        yield Example(PLAIN_SHAPES, tensors, {}, {port.name: first for port in definition.outputs})


def _is_filled(example: Example) -> bool:
    return all(0 not in one.shape for some in example.tensors.values() for one in some)


def _rows(path: Path, definition: Definition) -> Iterator[Example]:
    names = {name.lower(): name for name in definition.names}
    for cells in sheet.read(read_text(path), ("op_name", "input_shapes")) or ():
        with suppress(Skip, CaseError):
            groups = zip(definition.inputs, ttk.operand_groups(cells), strict=False)
            tensors = {port.name: list(filter(None, some)) for port, some in groups if any(some)}
            attrs = mapping(cells.value("attributes") or {}, "attributes")
            values = {names[key]: value for key, value in attrs.items() if key in names}
            shapes = zip(definition.outputs, cells.value("output_shapes") or (), strict=False)
            outputs = {port.name: tuple(one) for port, one in shapes if _is_shape(one)}
            yield Example(path.name, tensors, values, outputs)


def _is_shape(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(size, int) and size > 0 for size in value)


def _tiling_tests(path: Path, definition: Definition) -> Iterator[Example]:
    """A test lists its inputs' shapes first, in the definition's order."""
    attrs = {one.name for one in definition.attrs}
    needed = [
        port for port in definition.inputs if port.presence != "optional" or port.value_depend
    ]
    for test in re.split(r"\bTEST(?:_F)?\s*\(", read_text(path))[1:]:
        shapes = [tuple(map(int, re.findall(r"\d+", sizes))) for sizes in _SHAPE.findall(test)]
        values: dict[str, Any] = {}
        for name, text in _ATTR.findall(test):
            if assigned := re.search(rf"\b{re.escape(text)}\s*=\s*([^;=]+);", test):
                text = assigned[1].strip()
            with suppress(Skip):
                literal = sheet.literal(text.replace("{", "[").replace("}", "]"), name)
                values |= {name: literal} if name in attrs else {}
        whole = len(shapes) >= len(definition.inputs) + len(definition.outputs)
        ports = definition.inputs if whole else needed
        if len(shapes) >= len(ports) and "GRAPH_FAILED" not in test:
            tensors = {p.name: [TableTensor("", s)] for p, s in zip(ports, shapes, strict=False)}
            rest = zip(definition.outputs, shapes[len(ports) :], strict=False)
            yield Example(path.name, tensors, values, {port.name: shape for port, shape in rest})


def sampled(example: Example, definition: Definition, script: IsolatedScript) -> Example:
    """With the integers that the folder's input script makes for it, and its scalars."""
    if example.elements > _MOST_SAMPLE_ELEMS:
        return example
    random, inputs = np.random.default_rng(0), []
    for port in definition.inputs:
        arrays = []
        for one in example.tensors.get(port.name, ()):
            dtype = DTYPES[one.dtype or next(filter(None, port.dtypes))]
            low, high = np.clip(one.span or (0, 1), -(1 << 30), 1 << 30)
            spelled = example.values.get(port.name)
            drawn = random.uniform(low, high, one.shape) if spelled is None else spelled
            arrays.append(np.resize(drawn, one.shape).astype(dtype))
        inputs.append(arrays if port.presence == "list" else next(iter(arrays), None))
    attrs = {one.name: example.values.get(one.name, one.default) for one in definition.attrs}
    try:
        made = script.results(inputs, attrs)
    except NotImplementedError:
        return example
    samples = {
        port.name: after
        for port, before, after in zip(definition.inputs, inputs, made, strict=False)
        if isinstance(after, np.ndarray) and after.dtype.name in INTEGERS and after.size
        if not np.array_equal(np.asarray(before), after)
    }
    scalars = {
        port.name: [example.tensors[port.name][0].shaped()]
        for port, before, after in zip(definition.inputs, inputs, made, strict=False)
        if isinstance(before, np.ndarray) and isinstance(after, np.ndarray)
        if (before.size, after.ndim) == (1, 0)
    }
    return replace(example, tensors={**example.tensors, **scalars}, samples=samples)


def variations(example: Example, definition: Definition) -> Iterator[Example]:
    """With one flag turned over, another axis, or one optional input more or less. Some
    operators take one with no axes for absent."""
    tensors, values = example.tensors, example.values
    shapes = dict.fromkeys(one.shape for some in tensors.values() for one in some)
    rank = max(map(len, shapes), default=0)
    for attr in definition.attrs:
        if attr.kind == "bool":
            others: Sequence[object] = [not values.get(attr.name, attr.default)]
        else:
            others = range(rank if attr.kind == "int" and AXIS.search(attr.name) else 0)
        yield from (replace(example, values={**values, attr.name: one}) for one in others)
    for port in definition.inputs:
        name = port.name
        if name in values and AXIS.search(name):
            some = (list(one) for n in (1, 2, 3) for one in combinations(range(rank), n))
            yield from (replace(example, values={**values, name: one}) for one in some)
        elif port.presence == "optional" and name in tensors:
            yield replace(example, tensors={k: v for k, v in tensors.items() if k != name})
            yield replace(example, tensors={**tensors, name: [TableTensor("", ())]})
        elif port.presence == "optional":
            for shape in dict.fromkeys(s for one in shapes for s in (one, one[:1], one[-1:])):
                yield replace(example, tensors={**tensors, name: [TableTensor("", shape)]})
