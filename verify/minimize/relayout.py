"""Laying a tensor out afresh, in the manner of its old layout or a plainer one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from strideproof.models.ir.binary import MOST_LISTED_ELEMS
from strideproof.models.ir.dtypes import NAMES, Array
from strideproof.models.ir.fill import Fill
from strideproof.models.ir.tensor import Shape, Tensor, reach


@dataclass(frozen=True, slots=True)
class Manner:
    """A layout apart from its sizes.

    `order` lists the axes from the innermost. Each has a sign, 0 if it is broadcast, and a gap:
    how far its stride exceeds the span of the axes inside it. `lead` elements come first.
    """

    order: tuple[int, ...]
    signs: tuple[int, ...]
    gaps: tuple[int, ...]
    lead: int

    @classmethod
    def of(cls, tensor: Tensor) -> "Manner":
        shape, strides = tensor.shape, tensor.strides
        axes = range(len(shape))
        order = tuple(sorted(axes, key=lambda d: (abs(strides[d]), shape[d] > 1, -d)))
        gaps, span = [0] * len(shape), 1
        for d in order:
            gaps[d] = abs(strides[d]) - span if strides[d] else 0
            span += max(shape[d] - 1, 0) * abs(strides[d])
        signs = tuple(int(np.sign(stride)) if tensor.size else 1 for stride in strides)
        lead = tensor.offset + reach(shape, strides)[0] if tensor.size else 0
        return cls(order, signs, tuple(gaps), lead)

    def strides(self, shape: Shape) -> Shape:
        strides, span = [0] * len(shape), 1
        for d in self.order:
            strides[d] = self.signs[d] * max(span + self.gaps[d], 1)
            span += max(shape[d] - 1, 0) * abs(strides[d])
        return tuple(strides)

    def lay(self, values: Array) -> Tensor:
        """Where the layout overlaps, or is broadcast, one of the values stands for the others."""
        if not values.size:
            return Tensor.dense(values)
        strides = self.strides(values.shape)
        low, high = reach(values.shape, strides)
        storage = np.zeros(self.lead + high - low + 1, values.dtype)
        tensor = Tensor(NAMES[values.dtype], values.shape, strides, self.lead - low, storage)
        once = tuple(slice(None) if sign else slice(1) for sign in self.signs)
        tensor.view_of(storage)[once] = values[once]
        return tensor

    def plainer(self) -> Iterator["Manner"]:
        def put(values: tuple[int, ...], d: int, value: int) -> tuple[int, ...]:
            return (*values[:d], value, *values[d + 1 :])

        rank = len(self.order)
        yield self  # drops unused storage at the end
        yield replace(self, lead=0)
        yield replace(self, order=tuple(reversed(range(rank))))
        yield replace(self, gaps=(0,) * rank)
        for d in range(rank):
            yield replace(self, signs=put(self.signs, d, 1))
            for gap in sorted({0, 1, self.gaps[d] // 2, self.gaps[d] - 1}):
                yield replace(self, gaps=put(self.gaps, d, gap))
        for lead in (1, self.lead // 2):
            yield replace(self, lead=lead)


def picked(tensor: Tensor, axis: int, keep: Array) -> Tensor:
    """These positions of one axis, laid out in the same manner. Other symbolic sizes stay."""
    if keep.size == tensor.shape[axis]:
        return tensor
    shape = (*tensor.shape[:axis], keep.size, *tensor.shape[axis + 1 :])
    if isinstance(tensor.source, Fill) and tensor.is_row_major and prod(shape) > MOST_LISTED_ELEMS:
        return Tensor.filled(tensor.dtype, shape, tensor.source)  # other values, but no long list
    cut = window(tensor, axis, keep)
    values = tensor.view()[(slice(None),) * axis + (keep,)] if cut is None else cut.view()
    return replace(Manner.of(tensor).lay(values), shape=shape)


def window(tensor: Tensor, axis: int, keep: Array) -> Tensor | None:
    """These positions of one axis over the same storage, if they are consecutive."""
    if keep[-1] - keep[0] != keep.size - 1:
        return None
    shape = (*tensor.shape[:axis], keep.size, *tensor.shape[axis + 1 :])
    offset = tensor.offset + int(keep[0]) * tensor.strides[axis]
    return replace(tensor, shape=shape, offset=offset, source=tensor.storage())
