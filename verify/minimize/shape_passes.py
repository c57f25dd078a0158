"""Passes over sizes, axes, strides and symbols."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from strideproof.models.ir.case import Case
from strideproof.models.ir.dynamic import Dynamic
from strideproof.models.ir.tensor import Shape, Tensor, reach
from strideproof.verify.minimize import axes
from strideproof.verify.minimize.edit import Edit, rebuild, with_attrs
from strideproof.verify.minimize.mend import in_range
from strideproof.verify.minimize.parts import PART_ELEMS
from strideproof.verify.minimize.relayout import Manner

_SHORT_AXIS = 12  # up to here every single position is tried


def smaller(number: int) -> list[int]:
    """Values worth trying in place of a size: the usual thresholds, then ever smaller steps."""
    powers = [1 << k for k in range(number.bit_length())]
    tries = {1, 2, 3, *powers, *(p + 1 for p in powers), *(number - p for p in powers)}
    return sorted(n for n in tries if 0 < n < number)


def halve_axes(case: Case) -> Iterator[Edit]:
    for group in axes.groups(case):
        n = axes.length(case, group)
        if n > 1:
            for start, stop in ((0, 1), (0, 2), (n - 1, n), (0, n - n // 2), (n // 2, n)):
                yield partial(axes.select, case, group, np.arange(start, stop))


def shrink_axes(case: Case) -> Iterator[Edit]:
    strided = bool(case.symbols) or not all(t.is_row_major for t in case.inputs.values())
    for group in axes.groups(case):
        n = axes.length(case, group)
        for size in smaller(n):
            yield partial(axes.select, case, group, np.arange(size))
            if size <= 3 or size >= n // 2:
                yield partial(axes.select, case, group, np.arange(n - size, n))
            if strided and (size <= 2 or size in (n // 2, n - 1)):
                yield partial(axes.select, case, group, np.arange(size), in_place=True)
        for gone in range(1, n - 1 if n <= _SHORT_AXIS else 0):
            yield partial(axes.select, case, group, np.delete(np.arange(n), gone))


def drop_axes(case: Case) -> Iterator[Edit]:
    for group in reversed(axes.groups(case)):
        yield partial(axes.drop, case, group)


def _with_input(case: Case, name: str, make: Callable[[], Tensor]) -> Edit:
    return lambda: rebuild(case, {name: make()})


def _packed(tensor: Tensor) -> Tensor:
    return Tensor.dense(tensor.view())


def pack_layouts(case: Case) -> Iterator[Edit]:
    for name, tensor in case.inputs.items():
        if tensor.storage_elems <= PART_ELEMS or not tensor.is_row_major or tensor.offset:
            yield _with_input(case, name, partial(_packed, tensor))


def _relaid(tensor: Tensor, manner: Manner) -> Tensor:
    return replace(manner.lay(tensor.view()), shape=tensor.shape)


def _trimmed(tensor: Tensor) -> Tensor:
    low, high = reach(tensor.shape, tensor.strides)
    storage = tensor.storage()[tensor.offset + low : tensor.offset + high + 1]
    return replace(tensor, offset=-low, source=storage)


def simplify_layouts(case: Case) -> Iterator[Edit]:
    for name, tensor in case.inputs.items():
        if tensor.size and (not tensor.is_row_major or tensor.storage_elems != tensor.size):
            yield _with_input(case, name, partial(_trimmed, tensor))
            for manner in dict.fromkeys(Manner.of(tensor).plainer()):
                yield _with_input(case, name, partial(_relaid, tensor, manner))


def _respelled(case: Case, spell: Callable[[Dynamic], int]) -> Case:
    def each(numbers: Shape) -> Shape:
        return tuple(spell(n) if isinstance(n, Dynamic) else n for n in numbers)

    inputs = {
        name: replace(tensor, shape=each(tensor.shape), strides=each(tensor.strides))
        for name, tensor in case.inputs.items()
    }
    nodes = [
        with_attrs(node, shape=each(node.attrs["shape"])) if node.op == "broadcast" else node
        for node in case.nodes
    ]
    return in_range(case, inputs, nodes)


def _rebound(symbols: dict[str, int], number: Dynamic) -> int:
    return Dynamic(number.text, symbols)


def _fixed(name: str, number: Dynamic) -> int:
    return int(number) if name in number.symbols else number


def shrink_symbols(case: Case) -> Iterator[Edit]:
    symbols = case.symbols
    for name, value in symbols.items():
        yield partial(_respelled, case, partial(_fixed, name))
        for less in smaller(value):
            yield partial(_respelled, case, partial(_rebound, {**symbols, name: less}))
