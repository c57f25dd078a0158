"""The `ref` that an op's reference is handed. `models/ir/form/kit.py` describes each method."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from strideproof.models.ir.dtypes import DTYPES, Array, widened
from strideproof.models.ir.node import Node, infer
from strideproof.models.ir.shapes import Type
from strideproof.verify.oracle import elementwise, folds
from strideproof.verify.oracle.expected import Expected, Stores, move, with_unsure
from strideproof.verify.oracle.folds import ByAddress, fold


class OracleKit:
    """`doubts` is set once the reference has looked at a number that a kernel may see otherwise."""

    def __init__(self, float32_sums: bool) -> None:
        self._float32_sums = float32_sums
        self.doubts = False

    def store(
        self, x: Any, key: Any, values: Any, combine: str = "none", include_self: bool = True
    ) -> Expected:
        x, values = known(x), known(values)
        if values.dtype != x.dtype:
            values = self.apply("cast", values, dtype=x.dtype)
        positions = np.asarray(np.arange(x.value.size).reshape(x.shape)[key])
        shape = (1,) * (values.ndim - positions.ndim) + positions.shape
        if values.shape == shape:
            values = move(np.ravel, values)
        else:
            values = move(lambda part: np.broadcast_to(part, shape).reshape(-1), values)
        if combine == "none":
            return _stored(x, positions.reshape(-1), values)
        return self._combined(x, positions.reshape(-1), values, combine, include_self)

    def _combined(
        self, x: Expected, positions: Array, values: Expected, how: str, include_self: bool
    ) -> Expected:
        group = np.zeros(x.value.size, np.intp)
        group[positions] = 1
        (touched,) = group.nonzero()
        group[touched] = np.arange(touched.size)
        groups = group[positions]
        if include_self:
            terms = move(lambda old, new: np.concatenate([np.ravel(old)[touched], new]), x, values)
        else:  # one term of each group starts it
            first, later = np.empty(touched.size, np.intp), np.ones(groups.size, bool)
            first[groups] = np.arange(groups.size)
            later[first] = False
            terms, groups = values[np.concatenate([first, later.nonzero()[0]])], groups[later]
        counts = 1 + np.bincount(groups, minlength=touched.size) if how == "mean" else None
        each = ByAddress(touched.size, groups)
        folded = fold("add" if how == "mean" else how, terms, each, counts, self._float32_sums)
        result = move(_replace(touched), x, folded)
        if result.moved is None:
            return result
        # Adding an empty sum to -0.0 is a legal way to leave it alone.
        assert result.low is not None
        zero = (result.low.real == 0) | (result.is_complex and result.low.imag == 0)
        return replace(result, moved=result.moved & ~zero)

    def full(self, shape: Sequence[int], value: float, dtype: str) -> Expected:
        return Expected(np.full(shape, value, DTYPES[dtype]))

    def move(self, how: Callable[..., Array], *operands: Any) -> Expected:
        return move(how, *map(known, operands))

    def apply(self, op: str, *operands: Any, **attrs: Any) -> Expected:
        args = [known(one) for one in operands]
        types = {str(at): Type(arg.dtype, arg.shape) for at, arg in enumerate(args)}
        node = Node(op, tuple(types), "", attrs)
        infer(node, types, {})
        if node.family == "reduce":
            return folds.evaluate(node, args, self._float32_sums)
        if node.family != "elementwise":
            raise ValueError(f"ref.apply takes an elementwise op or a reduction, not {op}")
        return elementwise.evaluate(node, args)

    def values(self, x: Any) -> Array:
        x = known(x)
        self.doubts |= x.unsure is not None or bool(x.low is not None and (x.low != x.high).any())
        return widened(x.value) if x.is_float else np.asarray(x.value)

    def slices(self, axis: int | Sequence[int], index: Any) -> Any:
        picks = {axis: index} if isinstance(axis, int) else dict(zip(axis, index, strict=True))
        return tuple([picks.get(d, slice(None)) for d in range(max(picks) + 1)])

    def elements(self, axis: int, index: Array) -> Any:
        key: list[Array] = list(np.indices(index.shape, sparse=True))
        key[axis] = index
        return tuple(key)

    def runs(self, lengths: Array) -> tuple[Array, Array]:
        run = np.repeat(np.arange(len(lengths)), lengths)
        return run, np.arange(len(run)) - (np.cumsum(lengths) - lengths)[run]


def known(operand: Any) -> Expected:
    return operand.settled() if isinstance(operand, Expected) else Expected(np.asarray(operand))


def _replace(positions: Array) -> Callable[[Array, Array], Array]:
    def replaced(old: Array, new: Array) -> Array:
        result = np.array(old, order="C")
        result.reshape(-1)[positions] = new
        return result

    return replaced


def _stored(x: Expected, positions: Array, values: Expected) -> Expected:
    last = move(_replace(positions), x, values)
    doubt = None
    if values.unsure is not None:  # even a store that lost here may win in a kernel
        doubt = np.zeros(x.shape, bool)
        doubt.reshape(-1)[positions[values.unsure]] = True
    return with_unsure(replace(last, stores=Stores(positions, values)), doubt)
