"""The right answers of a reference on plain arrays, which says nothing of rounding or collisions.

Both are learnt by running it again. On data whose every element is a distinct tag, a result that
is a tag was moved, and must match bit for bit. A result that changes when the index runs
backwards hangs on which of several stores stays, and is not compared. The rest is computed: its
bound is that of a sum in any order, with the terms' size measured in float64.
"""

from collections.abc import Callable, Iterator, Sequence
from math import prod

import numpy as np

from strideproof.models.ir.dtypes import COMPLEX, FLOATS, INEXACT, NAMES, Array, widened
from strideproof.models.ir.errors import BrokenReference
from strideproof.models.ir.form.declaration import IndexedOp
from strideproof.models.ir.form.named_axes import NamedAxes
from strideproof.models.ir.form.operands import Data, Index
from strideproof.models.ir.form.patterns import names_in
from strideproof.models.ir.form.results import run_plain
from strideproof.models.ir.form.validity import lines, repeats
from strideproof.models.ir.shapes import Attrs
from strideproof.verify.oracle.expected import Expected, identical, joined, with_unsure
from strideproof.verify.oracle.rounding import FORMATS, FUNCTION_ULPS, rounded

_NUDGE = 2.0**-30
_NUDGED_RUNS = 3


def evaluate(
    op: IndexedOp, axes: NamedAxes, args: Sequence[Expected], attrs: Attrs, float32_sums: bool
) -> list[Expected]:
    probe = _Probe(op, axes, [arg.value for arg in args], attrs)
    results = [Expected(value) for value in probe.results]
    if any(arg.low is not None or arg.unsure is not None for arg in args):
        return [with_unsure(one, np.ones(one.shape, bool)) for one in results]
    if op.combines(attrs) != "none" and any(one.dtype in INEXACT for one in results):
        results = list(probe.bounded(float32_sums))
    return list(map(with_unsure, results, probe.collisions()))


class _Probe:
    def __init__(
        self, op: IndexedOp, axes: NamedAxes, values: Sequence[Array], attrs: Attrs
    ) -> None:
        self._op, self._axes, self._values, self._attrs = op, axes, values, attrs
        self._data = [at for at, one in enumerate(axes.arguments) if isinstance(one.operand, Data)]
        self._random = np.random.Generator(np.random.PCG64(0))
        self.results = run_plain(op, axes, values, attrs)
        self._tags = {at: 1 + self._random.random(values[at].shape) for at in self._data}
        self._tagged: list[Array] | None = None

    def _again(self, values: Sequence[Array]) -> list[Array] | None:
        """None if the reference does not serve other data, or gives other shapes for it."""
        try:
            results = run_plain(self._op, self._axes, values, self._attrs)
        except (BrokenReference, IndexError, NotImplementedError):
            return None
        alike = [one.shape for one in results] == [one.shape for one in self.results]
        return results if alike else None

    def _with_floats(self, how: Callable[[Array], Array]) -> list[Array] | None:
        results = self._again(
            [
                how(widened(one)) if at in self._data and NAMES[one.dtype] in INEXACT else one
                for at, one in enumerate(self._values)
            ]
        )
        return results and list(map(widened, results))

    def _on_tags(self) -> tuple[list[Array], list[Array]]:
        """The tagged operands and their results, or else the real ones."""
        values = [self._tags.get(at, one) for at, one in enumerate(self._values)]
        self._tagged = self._tagged or self._again(values) or self.results
        return (list(self._values) if self._tagged is self.results else values), self._tagged

    def _moved(self, at: int) -> Array:
        """The elements that are copies of an operand's, or zeros whatever the data."""
        result, tagged = self.results[at], self._on_tags()[1][at]
        moved = np.zeros(result.shape, bool)
        if self._op.combines(self._attrs) is not None or tagged is result:
            return moved
        for source in self._data:
            tags, values = self._tags[source].reshape(-1), self._values[source].reshape(-1)
            if tags.size and values.dtype == result.dtype:
                order = np.argsort(tags)
                nearest = order[np.searchsorted(tags[order], tagged.real).clip(0, tags.size - 1)]
                moved |= (tags[nearest] == tagged) & identical(np.asarray(values[nearest]), result)
        return np.asarray(moved | ((tagged == 0) & (widened(result) == 0)))

    def bounded(self, float32_sums: bool) -> Iterator[Expected]:
        sizes = None
        for at, result in enumerate(self.results):
            dtype = NAMES[result.dtype]
            if dtype not in INEXACT or (moved := self._moved(at)).all():
                yield Expected(result)
                continue
            sizes = sizes or self._sizes()
            nominal, size = sizes[at]
            # Adding an empty sum to -0.0 is a legal way to leave it alone.
            zero = widened(result) == 0
            found = self._within(result, nominal, size, float32_sums)
            yield Expected(result, found.low, found.high, found.unsure, moved=moved & ~zero)

    def _sizes(self) -> list[tuple[Array, Array]]:
        """For each result its value in float64, and how large its terms are together."""
        nominal = self._with_floats(lambda one: one) or list(map(widened, self.results))
        sizes = [_finite(abs(one)) for one in nominal]
        for other in self._with_floats(lambda one: _finite(abs(one)).astype(one.dtype)) or ():
            sizes.append(np.maximum(sizes.pop(0), abs(other)))
        # Terms that cancel even as magnitudes show when each is nudged by a part of itself.
        for _ in range(_NUDGED_RUNS):
            nudged = self._with_floats(
                lambda one: one * (1 + _NUDGE * self._random.standard_normal(one.shape))
            )
            for at, other in enumerate(nudged or ()):
                sizes[at] = np.maximum(sizes[at], _finite(abs(other - nominal[at])) * 4 / _NUDGE)
        return list(zip(nominal, sizes, strict=True))

    def _within(self, result: Array, nominal: Array, size: Array, float32_sums: bool) -> Expected:
        dtype = NAMES[result.dtype]
        if dtype in COMPLEX:
            parts = [(result.real, nominal.real), (result.imag, np.imag(nominal))]
            both = joined(*(self._within(*part, 2 * size, float32_sums) for part in parts))
            return with_unsure(both, ~np.isfinite(nominal))
        dtypes = [NAMES[self._values[at].dtype] for at in self._data] + [dtype]
        forms = [FORMATS[name] for one in dtypes if (name := COMPLEX.get(one, one)) in FLOATS]
        form = max(forms, key=lambda one: one.unit, default=FORMATS["float32"])
        wide = FORMATS["float32"] if float32_sums and form.digits < 24 else form
        steps = self._most_terms() * wide.unit + 2 * FUNCTION_ULPS * form.unit
        own = _finite(abs(widened(result) - nominal.real)) if dtype in FLOATS else 0.0
        error = np.expm1(steps) * size + (self._most_terms() + 1) * form.underflow + own
        nominal = np.asarray(nominal.real)
        finite = np.isfinite(nominal)
        overflows = ~(size * (1 + steps) <= wide.largest)
        low, high = (np.where(finite, nominal + by, nominal) for by in (-error, error))
        return rounded(nominal, low, high, dtype, finite, overflows)

    def _most_terms(self) -> int:
        """No more can meet than an operand has along the axes that a result lacks."""
        arguments, sizes = self._axes.arguments, self._axes.sizes
        written = [one.dims for one in arguments if one.role in self._op.written]
        results = [set(names_in(dims)) for dims in (*written, *self._axes.frame.results)]
        kept = set.intersection(*results) if results else set()
        lacking = ({*names_in(one.dims)} - kept for one in arguments)
        return 1 + max(prod(sizes[name] for name in names) for names in lacking)

    def collisions(self) -> list[Array | None]:
        found: list[Array | None] = [None] * len(self.results)
        if self._op.combines(self._attrs) not in (None, "none"):
            return found
        if not (turned := self._order_axes()):
            return found
        values, forwards = self._on_tags()
        backwards = self._again(
            [_reversed(value, self._axes, at, turned) for at, value in enumerate(values)]
        )
        for at, (one, other) in enumerate(zip(forwards, backwards or (), strict=False)):
            one, other = widened(one), widened(other)
            differs = ~np.isclose(one, other, rtol=1e-9, atol=0, equal_nan=True)
            # A result that only came out in another order was gathered, and not stored.
            if differs.any() and not np.allclose(
                np.sort(one, None), np.sort(other, None), rtol=1e-9, atol=0, equal_nan=True
            ):
                found[at] = np.asarray(differs)
        return found

    def _order_axes(self) -> set[str]:
        """The axes along which an index that repeats itself lists its entries."""
        axes, turned = self._axes, set[str]()
        for one in axes.arguments:
            if (
                isinstance(one.operand, Index)
                and not one.operand.unique
                and (repeats(lines(self._op, axes, self._values, self._attrs, one.role)))
            ):
                turned.update(names_in(one.dims))
        first = axes.arguments[0]
        fixed = [one.into for one in axes.arguments]
        fixed += [one.dims for one in axes.arguments if one.role in self._op.written]
        fixed += (
            [first.dims] if any(set(first.dims) & set(one.into) for one in axes.arguments) else []
        )
        return turned - {name for dims in fixed for name in names_in(dims)}


def _finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, 0.0)


def _reversed(values: Array, axes: NamedAxes, at: int, names: set[str]) -> Array:
    """An operand that is larger than an axis keeps what lies beyond it."""
    dims = axes.arguments[at].dims[::-1]
    for d, dim in zip(range(-1, -values.ndim - 1, -1), dims, strict=False):
        if dim.name in names and values.shape[d] > 1:
            size = axes.sizes[str(dim.name)]
            values = np.take(values, np.r_[size - 1 : -1 : -1, size : values.shape[d]], d)
    return values
