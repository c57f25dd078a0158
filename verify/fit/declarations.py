"""From one call of an operator to the text of an op that has many like it.

Equal sizes get one name, and keep their order where they stand on the same axis. What an integer
input holds is not known, so each has several kinds to try, the likeliest first.
"""

import keyword
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from inspect import signature
from itertools import combinations, count, islice, product
from math import isfinite, prod
from typing import Any, NamedTuple

import numpy as np

from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.form import op
from strideproof.models.ir.form.foreign import TableTensor
from strideproof.models.ir.tensor import Shape
from strideproof.verify.fit.candidates import holds_integers
from strideproof.verify.fit.examples import Example
from strideproof.verify.native.folder.definition import Definition, Port
from strideproof.verify.native.folder.operator import usable_columns
from strideproof.verify.targets.folder_options import NO_RESULT, Binding

HEADER = '''"""Ops for {name}, from its folder's tests. Correct what is wrong: see docs/ops.md."""

from pathlib import Path

import numpy as np

from strideproof.ops import Data, Index, Integers, Lengths, Mask, Offsets, Size
from strideproof.ops import golden_script, op
'''
_RESERVED = {
    *signature(op).parameters,
    "op",
    "args",
    "out",
    "np",
    "ref",
    "golden",
    "view",
    "whole",
    "empty",
    "Path",
}
_MOST_RANK = 8
_A_SIZE = r"size|num_|dim\d"  # in the name of an input that holds one number
_MOST_KINDS = 36
# What the name of an integer input says of its values.
_HINTS = {
    "sorted=": "sort|segment",
    "Offsets": "offset|cu_|start",
    "unique=": "pos|perm",
    "Lengths": "repeat|len|count",
    "low=1": "size|shape|stride|top_k|^k$",
}


@dataclass(frozen=True)
class Declaration:
    """`operands` has the text of each, and `values` those of the binding."""

    operands: Mapping[str, str]
    sizes: Mapping[str, str]
    requires: Sequence[str]
    dtypes: Sequence[str]
    values: Mapping[str, str]
    source: str

    def text(self, name: str, definition: Definition, golden: bool) -> str:
        parts = {**self.operands, **{k: f"Size({v!r}, least=1)" for k, v in self.sizes.items()}}
        arguments = ", ".join(parts)
        parts |= {"requires": repr(list(self.requires))} if self.requires else {}
        parts |= {"dtypes": repr(list(self.dtypes))} if self.dtypes else {}
        if golden:
            given = [self._array(port) for port in definition.inputs]
            given += [
                _by_name(a.name, self.values.get(a.name, _literal(a.default)))
                for a in definition.attrs
            ]
            blanks = [self.values.get(port.name, "") for port in definition.outputs]
            if blanks and all(text.startswith("empty(") for text in blanks):
                shapes = ", ".join(text.removeprefix("empty(")[:-1] for text in blanks)
                given.append(f"output_ori_shapes=[{shapes}]")
            body = f"return golden({', '.join(given)})"
        else:
            parts |= {"returns": 'Data("", dtype="bool")', "combine": '"none"'}
            body = "return np.True_  # there is no reference, so no value is compared"
        lines = "".join(f"    {key}={text},\n" for key, text in parts.items())
        return f"\n\n@op(  # from {self.source!r}\n{lines})\ndef {name}({arguments}):\n    {body}\n"

    def _array(self, port: Port) -> str:
        text = self.values.get(port.name, "None")
        is_spelled = text.startswith("[") and port.presence != "list"
        return f"np.array({text}, {next(filter(None, port.dtypes))!r})" if is_spelled else text

    def binding(self, name: str, golden: bool, /, **more: str) -> Binding:
        result = {} if golden else {"result": NO_RESULT}
        return Binding(name, tuple({**self.values, **result, **more}.items()))


class _Kind(NamedTuple):
    """An operand's text. One that starts a `window` of one size within another is cut to fit."""

    text: str
    window: tuple[str, str] | None = None


def declarations(example: Example, definition: Definition) -> Iterator[Declaration]:
    """The likeliest first."""
    names = _SizeNames(example)
    columns = usable_columns((*definition.inputs, *definition.outputs))
    own = {port.name: [port.dtypes[at] for at in columns] for port in definition.inputs}
    values: dict[str, str] = {}
    for name, given in example.values.items():
        values[name] = names.spelled(name, np.ravel(given).tolist() if name in own else given)
    for port in filter(holds_integers, definition.inputs):
        one = example.tensors.get(port.name, ())
        is_number = len(one) == 1 and prod(one[0].shape) == 1 and port.presence != "list"
        if is_number and port.name not in values and re.search(_A_SIZE, port.name):
            values[port.name] = names.spelled("size", [max(example.sizes | {_MOST_RANK}) + 2])
    kinds: dict[str, list[_Kind]] = {}
    shared: list[Any] = []
    leaders: dict[tuple[str | None, ...], str] = {}  # the first operand with these dtypes
    for port in (one for one in definition.inputs if one.name not in values):
        roles = []
        for at, tensor in enumerate(example.tensors.get(port.name, ())):
            roles.append(
                role := _identifier(port.name + (f"{at}" if port.presence == "list" else ""))
            )
            pattern = names.pattern(role, tensor)
            dtypes = list(dict.fromkeys(filter(None, own[port.name])))
            if holds_integers(port):
                twin = leaders.setdefault(tuple(own[port.name]), role)
                kinds[role] = names.kinds(
                    port.name, pattern, dtypes if twin == role else twin, tensor
                )
            elif dtypes == ["bool"]:
                kinds[role] = [_Kind(f"Mask({pattern!r})")]
            else:
                shared = shared or own[port.name]
                twin = leaders.setdefault(tuple(own[port.name]), role)
                more = (
                    ""
                    if own[port.name] == shared
                    else f", dtype={dtypes if twin == role else twin!r}"
                )
                kinds[role] = [_Kind(f"Data({pattern!r}{more})")]
        if roles:
            values[port.name] = f"[{', '.join(roles)}]" if port.presence == "list" else roles[0]
    for name, shape in example.outputs.items():
        values.setdefault(name, f"empty({names.of_result(shape)})")
    values = {name: names.resolved(text) for name, text in values.items()}
    for attr in definition.attrs:
        if attr.name not in values and attr.required and not attr.default and attr.kind == "int":
            values[attr.name] = "1"
    places = product(*(range(len(some)) for some in kinds.values()))
    for chosen in sorted(islice(places, 1 << 14), key=sum)[:_MOST_KINDS] if kinds else ():
        picked = {role: some[at] for (role, some), at in zip(kinds.items(), chosen, strict=True)}
        operands = {role: kind.text for role, kind in picked.items()}
        given, requires = dict(values), names.order()
        for name, role in values.items():
            if role in picked and (window := picked[role].window):
                short, long = window
                given[name] = names.resolved(f"np.minimum({role}, <{long}> - <{short}>)")
                requires = list(dict.fromkeys([*requires, f"{short} <= {long}"]))
        dtypes = list(dict.fromkeys(filter(None, shared)))
        yield Declaration(operands, names.stated, requires, dtypes, given, example.source)


def _identifier(name: str) -> str:
    name = re.sub(r"\W|^(?=\d)", "_", name)
    return f"{name}_" if name in _RESERVED or keyword.iskeyword(name) else name


def _by_name(name: str, text: str) -> str:
    """An attribute may be called `from` or `lambda`."""
    is_plain = name.isidentifier() and not keyword.iskeyword(name)
    return f"{name}={text}" if is_plain else f"**{{{name!r}: {text}}}"


def _literal(value: object) -> str:
    """Python has none for an infinity or a NaN."""
    if isinstance(value, tuple):
        return f"({''.join(f'{_literal(one)}, ' for one in value)})"
    return f"float('{value}')" if isinstance(value, float) and not isfinite(value) else repr(value)


class _SizeNames:
    """A size that is 1, or may count axes, keeps its value."""

    def __init__(self, example: Example) -> None:
        self._example = example
        self._shapes = [one.shape for some in example.tensors.values() for one in some]
        lengths = (len(value) for value in example.values.values() if isinstance(value, list))
        short = {s[-1] for s in self._shapes[1:] if s and s[-1] <= _MOST_RANK}
        self._results = {size for shape in example.outputs.values() for size in shape}
        self._kept = {1, *lengths, *map(len, example.tensors.values())} | (
            short & set(map(len, self._shapes))
        )
        self._names: dict[int, str] = {}
        self._homes: dict[str, str] = {}
        self._numbers = (f"n{number}" for number in count())
        self.stated: dict[str, str] = {}
        for size in dict.fromkeys(size for shape in self._shapes for size in shape):
            if size not in self._kept and self._derived(size) is None:
                self._names[size] = next(self._numbers)

    def _derived(self, size: int) -> str | None:
        if size - 1 in self._names and (size,) in self._shapes:
            return f"{self._names[size - 1]}+1"
        for shape in self._shapes if (size,) in self._shapes else ():
            factors = [one for one in shape if one > 1]
            if prod(factors) == size and factors[1:] and self._names.keys() >= set(factors):
                return "*".join(self._names[one] for one in factors)
        return None

    def pattern(self, role: str, tensor: TableTensor) -> str:
        words = [
            self._names.get(n) or (n not in self._kept and self._derived(n)) or str(n)
            for n in tensor.shape
        ]
        for at, word in enumerate(words):
            self._homes.setdefault(word, f"{role}.shape[{at}]")
        return " ".join(words)

    def spelled(self, name: str, value: Any) -> str:
        """A number that may be a size follows that size."""
        if isinstance(value, list):
            return f"[{', '.join(self.spelled(name, one) for one in value)}]"
        is_size = type(value) is int and not re.search("axis|dim$|type|idx|mode", name)
        if (
            not is_size
            or value in self._kept
            or (value <= _MOST_RANK and value not in {*self._names, *self._results})
        ):
            return _literal(value)
        if value not in self._names:
            size = self._names[value] = next(self._numbers)
            self.stated[f"size_{size}"] = size
            self._homes[size] = f"size_{size}"
        return f"<{self._names[value]}>"

    def of_result(self, shape: Shape) -> str:
        words = (
            self._names.get(n) or (n not in self._kept and self._derived(n)) or f"{n}"
            for n in shape
        )
        return "[" + re.sub(r"n\d+", r"<\g<0>>", ", ".join(words)) + "]"

    def resolved(self, text: str) -> str:
        sizes = {name: size for size, name in self._names.items()}
        return re.sub(r"<(n\d+)>", lambda m: self._homes.get(m[1], str(sizes[m[1]])), text)

    def order(self) -> list[str]:
        pairs = {
            tuple(sorted(sizes))
            for first, second in combinations(self._shapes, 2)
            if len(first) == len(second) > 1
            for sizes in zip(first, second, strict=True)
        }
        named = self._names
        return [
            f"{named[a]} <= {named[b]}"
            for a, b in sorted(pairs)
            if a != b and {a, b} <= named.keys()
        ]

    def kinds(self, port: str, pattern: str, dtype: object, tensor: TableTensor) -> list[_Kind]:
        sample = self._example.samples.get(port)
        most = sample.max() if sample is not None else tensor.span.high if tensor.span else 0
        usable = {size: name for size, name in self._names.items() if name in self._homes}
        sizes = sorted(size for size in usable if size >= most) if most > 1 else list(usable)
        elsewhere = sorted(sizes, key=lambda size: most <= 1 and size in tensor.shape)[:3]
        rest = f"dtype={dtype!r}"
        forms = ["Index({!r}, into={!r}, {})", "Index({!r}, into={!r}, sorted=True, {})"]
        forms += ["Index({!r}, into={!r}, unique=True, {})", "Lengths({!r}, most={!r}, {})"]
        texts = [form.format(pattern, usable[size], rest) for form in forms for size in elsewhere]
        if len(tensor.shape) == 1:
            others = [name for size, name in usable.items() if size != tensor.shape[0]][:3]
            texts += [f"Offsets({pattern!r}, into={name!r}, {rest})" for name in others]
            texts += [f"Lengths({pattern!r}, total={name!r}, {rest})" for name in others]
        texts += [
            f"Integers({pattern!r}, low={a}, high={b}, {rest})"
            for a, b in ((1, 9), (0, 1), (1, 1), (0, 0))
        ]
        hints = [word for word, names in _HINTS.items() if re.search(names, port)]
        hints += _seen_in(sample) if sample is not None else []
        texts.sort(key=lambda text: -sum(word in text for word in hints))
        starts = [
            _Kind(forms[0].format(pattern, long, rest), (short, long))
            for short, long in self._windows(tensor)
        ]
        return [_Kind(texts[0]), *starts, *map(_Kind, texts[1:])]

    def _windows(self, starts: TableTensor) -> list[tuple[str, str]]:
        """Sizes of which the first may be a part of the second, with axes counted from the end."""
        pairs = {
            (min(sizes), max(sizes))
            for first, second in combinations(self._shapes, 2)
            if len(starts.shape) == 1 < min(len(first), len(second))
            for sizes in zip(first[::-1], second[::-1], strict=False)
        }
        return [
            (self._names[a], self._names[b])
            for a, b in sorted(pairs)
            if a != b and a not in starts.shape and {a, b} <= self._names.keys()
        ]


def _seen_in(sample: Array) -> list[str]:
    flat = sample.reshape(-1)
    ascends = flat.size > 4 and bool((flat[1:] >= flat[:-1]).all())
    return ["sorted="] * ascends + ["unique="] * (
        flat.size > 4 and np.unique(flat).size == flat.size
    )
