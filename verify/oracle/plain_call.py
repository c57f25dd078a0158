"""A reference on plain arrays, run on a call's own data and on other data."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from strideproof.models.ir.dtypes import INEXACT, NAMES, Array, widened
from strideproof.models.ir.errors import BrokenReference
from strideproof.models.ir.form.declaration import IndexedOp
from strideproof.models.ir.form.named_axes import NamedAxes
from strideproof.models.ir.form.operands import Data
from strideproof.models.ir.form.results import run_plain
from strideproof.models.ir.shapes import Attrs


class PlainCall:
    """`data` has the positions of the operands that are data."""

    def __init__(
        self, op: IndexedOp, axes: NamedAxes, values: Sequence[Array], attrs: Attrs
    ) -> None:
        self.op, self.axes, self.values, self.attrs = op, axes, values, attrs
        self.data = [at for at, one in enumerate(axes.arguments) if isinstance(one.operand, Data)]
        self.results = run_plain(op, axes, values, attrs)

    def again(self, values: Sequence[Array]) -> list[Array] | None:
        """None if the reference does not serve other data, or gives other shapes for it."""
        try:
            results = run_plain(self.op, self.axes, values, self.attrs)
        except (BrokenReference, IndexError, NotImplementedError):
            return None
        alike = [one.shape for one in results] == [one.shape for one in self.results]
        return results if alike else None

    def _tags(self, direction: int) -> list[Array]:
        random, tags = np.random.Generator(np.random.PCG64(1 + direction)), list(self.values)
        for at in self.data:
            size, shape = self.values[at].size, self.values[at].shape
            steps = (np.arange(size) + random.random(size)) / max(size, 1)
            tags[at] = (1 + steps[::direction]).reshape(shape)
        return tags

    @cached_property
    def tags(self) -> list[Array]:
        """The operands, with data whose elements all differ. Each ascends, by uneven steps."""
        return self._tags(1)

    @cached_property
    def tagged(self) -> list[Array] | None:
        return self.again(self.tags)

    @cached_property
    def _descending(self) -> tuple[list[Array], list[Array] | None]:
        return (tags := self._tags(-1)), self.again(tags)

    def origins(self, tagged: Array, source: int) -> Array:
        """For each element of a result on tags, which element of an operand it is, or -1."""
        tags, wide = _held_like(self.tags[source], tagged), widened(tagged)
        with np.errstate(invalid="ignore"):
            nearest = np.searchsorted(tags.real, wide.real).clip(0, tags.size - 1)
        return np.where(tags[nearest] == wide, nearest, -1)

    def confirmed(self, at: int, source: int, origins: Array) -> Array:
        """Where a result has the same origin on other tags. A maximum, for one, has not."""
        tags, results = self._descending
        if results is None:
            return np.zeros(origins.shape, bool)
        same = _held_like(tags[source], results[at])[origins] == widened(results[at])
        return np.asarray(same & (origins >= 0))


def _held_like(tags: Array, result: Array) -> Array:
    """The tags in a row, as a reference that casts to the result's dtype leaves them."""
    flat = tags.reshape(-1)
    return widened(flat.astype(result.dtype)) if NAMES[result.dtype] in INEXACT else flat
