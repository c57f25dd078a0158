"""From one call of an operator to the text of an op that has many like it.

Equal sizes get one name, and keep their order where they stand on the same axis. What an integer
input holds is not known, so each has several kinds to try, the likeliest first.
"""

import keyword
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from inspect import signature
from itertools import islice, product
from math import prod

import numpy as np

from strideproof.models.ir.form import op
from strideproof.verify.fit.candidates import holds_integers
from strideproof.verify.fit.examples import Example
from strideproof.verify.fit.size_names import MOST_RANK, Kind, SizeNames, literal
from strideproof.verify.native.folder.definition import Definition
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
_A_SIZE = r"size|num_|dim\d"  # in the name of an input that holds one number
_A_SCALE = r"(^|_)scales?($|_)"
_MOST_KINDS = 36
_Dtypes = tuple[str | None, ...]  # of an input or output, by the definition's columns


@dataclass(frozen=True)
class Declaration:
    """`operands` and `returns` have the text of each, and `values` those of the binding."""

    operands: Mapping[str, str]
    sizes: Mapping[str, str]
    requires: Sequence[str]
    dtypes: Sequence[str]
    values: Mapping[str, str]
    source: str
    returns: Sequence[str] = ()

    def text(self, name: str, definition: Definition, golden: bool) -> str:
        parts = {**self.operands, **{k: f"Size({v!r}, least=1)" for k, v in self.sizes.items()}}
        arguments = ", ".join(parts)
        parts |= {"requires": repr(list(self.requires))} if self.requires else {}
        parts |= {"dtypes": repr(list(self.dtypes))} if self.dtypes else {}
        if golden:
            parts |= {"returns": f"[{', '.join(self.returns)}]"} if self.returns else {}
            given = [self.values.get(port.name, "None") for port in definition.inputs]
            given += [
                _by_name(a.name, self.values.get(a.name, literal(a.default)))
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

    def binding(self, name: str, golden: bool, /, **more: str) -> Binding:
        result = {} if golden else {"result": NO_RESULT}
        return Binding(name, tuple({**self.values, **result, **more}.items()))


def declarations(example: Example, definition: Definition) -> Iterator[Declaration]:
    """The likeliest first. The tensors of a list are all of one kind."""
    names = SizeNames(example)
    columns = usable_columns((*definition.inputs, *definition.outputs))
    own = {
        port.name: tuple(port.dtypes[at] for at in columns)
        for port in (*definition.outputs, *definition.inputs)
    }
    values = _spelled(example, definition, names)
    spelled = [port for port in definition.inputs if port.name in values]
    updated = {port.name for port in definition.outputs}
    kinds: dict[str, dict[str, list[Kind]]] = {}
    shared: _Dtypes = ()
    leaders: dict[_Dtypes, str] = {}  # the first operand with these dtypes
    for port in (one for one in definition.inputs if one.name not in values):
        for at, tensor in enumerate(example.tensors.get(port.name, ())):
            role = _identifier(port.name + (f"{at}" if port.presence == "list" else ""))
            pattern, dtypes = names.pattern(role, tensor), _distinct(own[port.name])
            twin = leaders.setdefault(own[port.name], role)
            dtype = dtypes if twin == role else twin
            if holds_integers(port) and port.name not in updated:
                some = names.kinds(port.name, pattern, dtype, tensor)
            elif dtypes == ["bool"]:
                some = [Kind(f"Mask({pattern!r})")]
            else:
                shared = shared or own[port.name] * (not holds_integers(port))
                more = f", dtype={dtype!r}" * (own[port.name] != shared)
                more += ", scale=True" * bool(re.search(_A_SCALE, port.name))
                some = [Kind(f"Data({pattern!r}{more})")]
            kinds.setdefault(port.name, {})[role] = some
    for name, shape in example.outputs.items():
        if name not in kinds:
            values.setdefault(name, f"empty({names.of_result(shape)})")
    for attr in definition.attrs:
        if attr.name not in values and attr.required and not attr.default and attr.kind == "int":
            values[attr.name] = "1"
    for port in (one for one in spelled if one.presence != "list"):
        like = leaders.get(own[port.name])
        typed = f"{like}.dtype" if like else repr(_distinct(own[port.name])[0])
        values[port.name] = f"np.array({values[port.name]}, {typed})"
    returns = list(_returns(example, definition, names, own, {**leaders, shared: None}))
    lists = {port.name for port in definition.inputs if port.presence == "list"}
    places = product(*(range(min(map(len, roles.values()))) for roles in kinds.values()))
    for chosen in sorted(islice(places, 1 << 14), key=sum)[:_MOST_KINDS] if kinds else ():
        picked: dict[str, Kind] = {}
        given = dict(values)
        for (name, roles), at in zip(kinds.items(), chosen, strict=True):
            picked |= {role: some[at] for role, some in roles.items()}
            passed = ", ".join(picked[role].passed.format(role) for role in roles)
            given[name] = f"[{passed}]" if name in lists else passed
        yield Declaration(
            {role: kind.text for role, kind in picked.items()},
            names.stated,
            _distinct([*names.order(), *(r for kind in picked.values() for r in kind.requires)]),
            _distinct(shared),
            {name: names.resolved(text) for name, text in given.items()},
            example.source,
            returns if len(returns) == len(definition.outputs) else (),
        )


def _distinct(texts: Iterable[str | None]) -> list[str]:
    return list(dict.fromkeys(filter(None, texts)))


def _spelled(example: Example, definition: Definition, names: SizeNames) -> dict[str, str]:
    """The attributes that it gives, and the inputs that hold a few known numbers."""
    inputs = {port.name for port in definition.inputs}
    values = {
        name: names.spelled(name, np.ravel(given).tolist() if name in inputs else given)
        for name, given in example.values.items()
    }
    for port in filter(holds_integers, definition.inputs):
        one = example.tensors.get(port.name, ())
        is_number = len(one) == 1 and prod(one[0].shape) == 1 and port.presence != "list"
        if is_number and port.name not in values and re.search(_A_SIZE, port.name):
            values[port.name] = names.spelled("size", [max(example.sizes | {MOST_RANK}) + 2])
    return values


def _returns(
    example: Example,
    definition: Definition,
    names: SizeNames,
    own: Mapping[str, _Dtypes],
    leaders: Mapping[_Dtypes, str | None],
) -> Iterator[str]:
    """Those results whose shapes follow from the operands'."""
    for port in definition.outputs:
        first = example.tensors.get(port.name)
        shape = first[0].shape if first else example.outputs.get(port.name)
        dtypes = _distinct(own[port.name])
        if shape is None or port.computed or port.presence == "list":
            continue
        if own[port.name] in leaders or len(dtypes) == 1:
            dtype = leaders.get(own[port.name], dtypes[0])
            yield f"Data({' '.join(names.words(shape))!r}{f', dtype={dtype!r}' * bool(dtype)})"


def _identifier(name: str) -> str:
    name = re.sub(r"\W|^(?=\d)", "_", name)
    return f"{name}_" if name in _RESERVED or keyword.iskeyword(name) else name


def _by_name(name: str, text: str) -> str:
    """An attribute may be called `from` or `lambda`."""
    is_plain = name.isidentifier() and not keyword.iskeyword(name)
    return f"{name}={text}" if is_plain else f"**{{{name!r}: {text}}}"
