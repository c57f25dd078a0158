"""Passes over dtypes, values and the machine."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from strideproof.models.ir.case import Case
from strideproof.models.ir.dtypes import COMPLEX, DTYPES, INEXACT, INTEGERS, Array
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.tensor import Tensor
from strideproof.verify.minimize.edit import Edit, index_inputs, rebuild, with_attrs
from strideproof.verify.minimize.order import INDEX_DTYPES, LISTED_ELEMS, VALUE_DTYPES, counting
from strideproof.verify.minimize.parts import PART_ELEMS
from strideproof.verify.minimize.shape_passes import smaller


def _converted(tensor: Tensor, dtype: str, source: Array | Fill | None = None) -> Tensor:
    source = tensor.source if source is None else source
    if isinstance(source, Fill) and (dtype in INEXACT) != (tensor.dtype in INEXACT):
        source = tensor.storage()
    if not isinstance(source, Fill):
        with np.errstate(all="ignore"):
            source = (source if dtype in COMPLEX else source.real).astype(DTYPES[dtype])
    return replace(tensor, dtype=dtype, source=source)


def _retyped(case: Case, names: list[str], dtype: str) -> Case:
    inputs = {name: _converted(case.inputs[name], dtype) for name in names if name in case.inputs}
    nodes = [
        with_attrs(node, dtype=dtype) if node.op == "cast" and node.out in names else node
        for node in case.nodes
    ]
    return rebuild(case, inputs, nodes)


def simplify_dtypes(case: Case) -> Iterator[Edit]:
    indices = index_inputs(case)
    alike: dict[tuple[str, bool], list[str]] = {}
    for name in [*case.inputs, *(node.out for node in case.nodes if node.op == "cast")]:
        dtype = case.types[name].dtype
        alike.setdefault((dtype, name in indices and dtype in INTEGERS), []).append(name)
    for (dtype, is_index), names in alike.items():
        ladder = INDEX_DTYPES if is_index else VALUE_DTYPES
        for plainer in ladder[: ladder.index(dtype)]:
            yield partial(_retyped, case, names, plainer)
            for name in names if len(names) > 1 and (is_index or len(case.nodes) > 1) else ():
                yield partial(_retyped, case, [name], plainer)


def _with_values(case: Case, name: str, source: Array | Fill) -> Case:
    tensor = case.inputs[name]
    return rebuild(case, {name: _converted(tensor, tensor.dtype, source)})


def replace_values(case: Case) -> Iterator[Edit]:
    """Whole tensors at once. A short one is written out; a long one becomes a fill."""
    indices = index_inputs(case)
    for name, tensor in case.inputs.items():
        length, options = tensor.storage_elems, list[Array | Fill]()
        if length <= LISTED_ELEMS:
            options += [np.zeros(length), np.ones(length), tensor.storage()]
            if name in indices:
                options.insert(1, np.arange(length) % 2)
            else:
                options.insert(0, counting(length))
        elif tensor.dtype in INEXACT:
            options += [Fill(0, 0, 0), Fill(0, 1, 1), Fill(len(name), 1, 9)]
        else:
            least, greatest = int(tensor.view().min(initial=0)), int(tensor.view().max(initial=0))
            ranges = [(0, 1), (1, 2), (0, 2), (-1, 0), (1, 9), (greatest, greatest + 1)]
            options += [Fill(len(name), low, high) for low, high in ranges]
            options += [Fill(len(name), low, greatest + 1) for low in (0, least)]
        for source in options:
            yield partial(_with_values, case, name, source)


def _spans(length: int) -> Iterator[slice]:
    """The whole, then halves, quarters and so on, down to single elements of a short tensor."""
    step = length
    while step and (length <= LISTED_ELEMS or step >= length // 8):
        yield from (slice(start, start + step) for start in range(0, length, step))
        step //= 2


def _changed(case: Case, name: str, where: slice, values: Array | float) -> Case:
    storage = case.inputs[name].storage().copy()
    with np.errstate(all="ignore"):
        storage[where] = values
    return _with_values(case, name, storage)


def _plainer(values: Array) -> Iterator[Array | float]:
    yield from (0, 1)
    if values.dtype.kind in "iu":
        yield np.where(values < 0, ~values, values)
        yield values // 2
        if values.size == 1:
            sign = 1 if values[0] > 0 else -1
            yield from (sign * less for less in smaller(abs(int(values[0])))[-16:])
    elif values.dtype.kind == "c":
        yield from (values.real, np.round(values), np.where(np.isfinite(values), values, 1))
    elif values.dtype.kind != "b":
        with np.errstate(all="ignore"):
            wide = values.astype(np.float64)
        yield np.where(np.isfinite(wide), wide, 1)
        yield from (abs(wide), np.round(wide))
        if values.size == 1:
            yield from (2.0**k * np.sign(wide) for k in (1, 4, 8, 12, 16, 24, 32, 64))


def simplify_elements(case: Case) -> Iterator[Edit]:
    for name, tensor in case.inputs.items():
        if not isinstance(tensor.source, Fill) and tensor.storage_elems <= PART_ELEMS:
            for where in _spans(tensor.storage_elems):
                for values in _plainer(tensor.source[where]) if tensor.source[where].any() else ():
                    yield partial(_changed, case, name, where, values)


def _with_machine(case: Case, **settings: int) -> Case:
    return replace(case, machine=replace(case.machine, **settings))


def shrink_machine(case: Case) -> Iterator[Edit]:
    machine = case.machine
    for order in range(min(machine.order, 4)):
        yield partial(_with_machine, case, order=order)
    for name in ("cores", "threads", "ub_bytes"):
        value = getattr(machine, name)
        for less in (1 << k for k in range((value - 1).bit_length())):
            yield partial(_with_machine, case, **{name: less})
