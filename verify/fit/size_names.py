"""Names for the sizes of one call, and the kinds that its integer inputs may be of."""

import re
from collections.abc import Iterator
from itertools import combinations, count
from math import isfinite, prod
from typing import Any, NamedTuple

import numpy as np

from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.form.foreign import TableTensor
from strideproof.models.ir.tensor import Shape
from strideproof.verify.fit.examples import Example

MOST_RANK = 8
# What the name of an integer input says of its values.
_HINTS = {
    "sorted=": "sort|segment",
    "Offsets": "offset|cu_|start",
    "unique=": "pos|perm",
    "Lengths": "repeat|len|count",
    "low=1": "size|shape|stride|top_k|^k$",
}


class Kind(NamedTuple):
    """An operand's text, and what is `passed` on of it. `requires` relates the sizes."""

    text: str
    passed: str = "{0}"
    requires: tuple[str, ...] = ()


def literal(value: object) -> str:
    """Python has none for an infinity or a NaN."""
    if isinstance(value, tuple):
        return f"({''.join(f'{literal(one)}, ' for one in value)})"
    return f"float('{value}')" if isinstance(value, float) and not isfinite(value) else repr(value)


class SizeNames:
    """A size that is 1, or may count axes, keeps its value."""

    def __init__(self, example: Example) -> None:
        self._example = example
        self._shapes = [one.shape for some in example.tensors.values() for one in some]
        lengths = (len(value) for value in example.values.values() if isinstance(value, list))
        short = {s[-1] for s in self._shapes[1:] if s and s[-1] <= MOST_RANK}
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

    def words(self, shape: Shape) -> list[str]:
        return [
            self._names.get(n) or (n not in self._kept and self._derived(n)) or str(n)
            for n in shape
        ]

    def pattern(self, role: str, tensor: TableTensor) -> str:
        words = self.words(tensor.shape)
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
            or (value <= MOST_RANK and value not in {*self._names, *self._results})
        ):
            return literal(value)
        if value not in self._names:
            size = self._names[value] = next(self._numbers)
            self.stated[f"size_{size}"] = size
            self._homes[size] = f"size_{size}"
        return f"<{self._names[value]}>"

    def of_result(self, shape: Shape) -> str:
        return "[" + re.sub(r"n\d+", r"<\g<0>>", ", ".join(self.words(shape))) + "]"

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

    def kinds(self, port: str, pattern: str, dtype: object, tensor: TableTensor) -> list[Kind]:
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
            Kind(
                forms[0].format(pattern, long, rest),
                f"np.minimum({{0}}, <{long}> - <{short}>)",
                (f"{short} <= {long}",),
            )
            for short, long in self._windows(tensor)
        ]
        coordinates = self._coordinates(pattern, rest, tensor)
        return [*coordinates, Kind(texts[0]), *starts, *map(Kind, texts[1:])]

    def _coordinates(self, pattern: str, rest: str, tensor: TableTensor) -> Iterator[Kind]:
        """Rows of places in a shape that the table spells out. In a result's shape, each is drawn
        as one number, so that none comes twice."""
        example = self._example
        lists = (one for one in example.values.values() if isinstance(one, list))
        for shape in (one for one in lists if (len(one),) == tensor.shape[1:]):
            if names := [self._names[size] for size in shape if size in self._names]:
                sizes = self.spelled("shape", shape)
                if tuple(shape) in example.outputs.values():
                    spread = prod(size for size in shape if size not in self._names)
                    flat = f"np.int64({spread}) * {{0}} + {{0}} % {spread}" if spread > 1 else "{0}"
                    yield Kind(
                        f"Index({pattern.split()[0]!r}, into={'*'.join(names)!r}, "
                        f"unique=True, sorted=True, {rest})",
                        f"np.stack(np.unravel_index({flat}, {sizes}), -1).astype({{0}}.dtype)",
                    )
                longest = self._names[max(size for size in shape if size in self._names)]
                yield Kind(
                    f"Index({pattern!r}, into={longest!r}, {rest})",
                    f"{{0}} % np.array({sizes}, {{0}}.dtype)",
                )
                return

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
