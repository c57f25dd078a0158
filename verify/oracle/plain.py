"""The right answers of a reference on plain arrays, which says nothing of rounding or collisions.

Both are learnt by running it again. On data whose every element is a distinct tag, a result that
is a tag was moved, and must match bit for bit. The rest is computed: its bound is that of a sum
in any order, with the terms' size measured in float64. `collisions` finds the stores that collide.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from strideproof.models.ir.dtypes import COMPLEX, FLOATS, INEXACT, NAMES, Array, widened
from strideproof.models.ir.form.declaration import IndexedOp
from strideproof.models.ir.form.named_axes import NamedAxes
from strideproof.models.ir.form.patterns import names_in
from strideproof.models.ir.shapes import Attrs
from strideproof.verify.oracle import elementwise
from strideproof.verify.oracle.collisions import with_collisions
from strideproof.verify.oracle.expected import Expected, either, identical, joined, with_unsure
from strideproof.verify.oracle.plain_call import PlainCall
from strideproof.verify.oracle.rounding import FORMATS, FUNCTION_ULPS, rounded

_NUDGE = 2.0**-30
_NUDGED_RUNS = 3


def evaluate(
    op: IndexedOp, axes: NamedAxes, args: Sequence[Expected], attrs: Attrs, float32_sums: bool
) -> list[Expected]:
    probe = PlainCall(op, axes, [arg.value for arg in args], attrs)
    results = [Expected(value) for value in probe.results]
    if any(arg.low is not None or arg.unsure is not None for arg in args):
        return [with_unsure(one, np.ones(one.shape, bool)) for one in results]
    if op.combines(attrs) != "none":
        results = list(_Bounds(probe).bounded(float32_sums))
    return with_collisions(probe, results)


class _Sizes(NamedTuple):
    """A result in float64, and how large its terms are together.

    `peak` and `dip` are the result without its small factors, and without its large ones. No
    partial product, in any order, lies beyond them.
    """

    nominal: Array
    terms: Array
    peak: Array
    dip: Array


class _Bounds:
    def __init__(self, probe: PlainCall) -> None:
        self._probe = probe
        self._op, self._axes, self._values, self._data = (
            probe.op,
            probe.axes,
            probe.values,
            probe.data,
        )
        self._random = np.random.Generator(np.random.PCG64(1))
        self.results = probe.results

    def _with_floats(self, how: Callable[[Array], Array]) -> list[Array] | None:
        results = self._probe.again(
            [
                how(widened(one)) if at in self._data and NAMES[one.dtype] in INEXACT else one
                for at, one in enumerate(self._values)
            ]
        )
        return results and list(map(widened, results))

    def _copies(self, at: int) -> Expected:
        """The elements that are constants, copies or casts of copies. The others are `unsure`."""
        probe, result = self._probe, self.results[at]
        dtype, wide = NAMES[result.dtype], widened(result)
        if self._op.combines(probe.attrs) is not None or probe.tagged is None:
            return Expected(result, wide, wide, np.ones(result.shape, bool))
        low, high, tagged = wide, wide, probe.tagged[at]
        found = moved = np.asarray(widened(tagged) == wide)
        for source in (one for one in self._data if self._values[one].size):
            values, origin = self._values[source], probe.origins(tagged, source)
            picked, fixed = (
                np.asarray(values.reshape(-1)[origin]),
                probe.confirmed(at, source, origin),
            )
            if values.dtype == result.dtype:
                copied = (origin >= 0) & identical(picked, result)
                # A maximum may be either zero, and so may one to which an empty sum is added.
                own = values.shape == result.shape and origin == np.arange(result.size).reshape(
                    result.shape
                )
                zero = (wide.real == 0) | ((wide.imag == 0) & (dtype in COMPLEX))
                found, moved = found | copied, moved | (copied & ~(zero & (own | ~fixed)))
            elif fixed.any():
                cast = elementwise.cast(Expected(picked), dtype)
                copied = fixed & ~cast.unsure_mask() & identical(cast.value, result)
                low, high = (
                    np.where(copied, *pair) for pair in zip(cast.bounds(), (low, high), strict=True)
                )
                found = found | copied
        return Expected(result, low, high, either(np.asarray(~found)), moved=np.asarray(moved))

    def bounded(self, float32_sums: bool) -> Iterator[Expected]:
        sizes = None
        for at, result in enumerate(self.results):
            if NAMES[result.dtype] not in INEXACT:
                yield self._rounded_to_integers(at)
                continue
            copies = self._copies(at)
            if copies.unsure is None:
                yield Expected(result) if copies.moved_mask().all() else copies
                continue
            sizes = sizes or self._sizes()
            found, computed = self._within(result, sizes[at], float32_sums), copies.unsure
            # Under that promise the reference's own narrow sums are not good enough.
            value = np.where(computed, found.value, result) if float32_sums else result
            low, high = (
                np.where(computed, *ends)
                for ends in zip(found.bounds(), copies.bounds(), strict=True)
            )
            moved = copies.moved_mask() & ~computed & (widened(result) != 0)
            yield Expected(value, low, high, either(found.unsure_mask() & computed), moved=moved)

    def _rounded_to_integers(self, at: int) -> Expected:
        """Narrow integers from floats are quantized data, and a rounding may tip one near a tie."""
        result, dtypes = self.results[at], {NAMES[one.dtype] for one in self._values}
        units = [FORMATS[name].unit for name in dtypes.intersection(FLOATS)]
        if not units or result.itemsize > 2 or result.dtype == bool:
            return Expected(result)
        tipped = np.zeros(result.shape, bool)
        for seed, sign in product(range(_NUDGED_RUNS), (1, -1)):
            random, by = (
                np.random.Generator(np.random.PCG64(seed)),
                sign * FUNCTION_ULPS * max(units),
            )
            nudged = self._with_floats(partial(_nudged, random, by))
            tipped |= nudged is not None and nudged[at] != result
        return with_unsure(Expected(result), tipped)

    def _sizes(self) -> list[_Sizes]:
        nominal = self._with_floats(lambda one: one) or list(map(widened, self.results))

        def on_magnitudes(how: Callable[[Array], Array]) -> list[Array]:
            results = self._with_floats(lambda one: how(_finite(abs(one))).astype(one.dtype))
            return [abs(one) for one in results or map(_finite, nominal)]

        terms = list(map(np.maximum, on_magnitudes(abs), (_finite(abs(one)) for one in nominal)))
        # Terms that cancel even as magnitudes show when each is nudged by a part of itself.
        for _ in range(_NUDGED_RUNS):
            nudged = self._with_floats(partial(_nudged, self._random, _NUDGE))
            for at, other in enumerate(nudged or ()):
                terms[at] = np.maximum(terms[at], _finite(abs(other - nominal[at])) * 4 / _NUDGE)
        peaks = on_magnitudes(lambda one: np.maximum(one, 1))
        dips = on_magnitudes(lambda one: np.where(one == 0, 1, np.minimum(one, 1)))
        return list(map(_Sizes, nominal, terms, peaks, dips))

    def _within(self, result: Array, sizes: _Sizes, float32_sums: bool) -> Expected:
        dtype, (nominal, terms, peak, dip) = NAMES[result.dtype], sizes
        if dtype in COMPLEX:
            real, imaginary = (
                self._within(
                    part(result), _Sizes(part(nominal), 2 * terms, peak, dip), float32_sums
                )
                for part in (np.real, np.imag)
            )
            return with_unsure(joined(real, imaginary), ~np.isfinite(nominal))
        names = [COMPLEX.get(name := NAMES[one.dtype], name) for one in (*self._values, result)]
        # fp8 beside a wider float is only stored. Alone, it is what the op computes in.
        computing = [name for name in names if name in FLOATS] or [dtype]
        form = max((FORMATS[name] for name in computing), key=lambda one: one.unit)
        wide = FORMATS["float32"] if float32_sums and form.digits < 24 else form
        count, nominal = self._most_terms(), np.asarray(nominal.real)
        steps = (count + 2 * FUNCTION_ULPS) * wide.unit
        if self._op.combines(self._probe.attrs) is None:  # each term may be a rounded product
            steps += form.unit
        own = (
            _finite(abs(widened(result) - nominal)) if dtype in computing and wide is form else 0.0
        )
        finite, underflows = np.isfinite(nominal), dip < wide.smallest_normal
        lost = (count + 1) * form.underflow * np.where(underflows, np.maximum(peak, 1), 1)
        error = np.expm1(steps) * terms + lost + own
        # A kernel may also add the operands up before it scales them.
        floats = (widened(one) for one in self._values if NAMES[one.dtype] in INEXACT)
        added = count * max((_finite(abs(one)).max(initial=0) for one in floats), default=0)
        overflows = ~(np.maximum(np.maximum(terms, peak), added) * (1 + steps) <= wide.largest)
        low, high = (np.where(finite, nominal + by, nominal) for by in (-error, error))
        return rounded(nominal, low, high, dtype, finite, overflows, underflows & np.isinf(nominal))

    def _most_terms(self) -> int:
        """No more can meet than an operand has along the axes that a result lacks."""
        arguments, sizes = self._axes.arguments, self._axes.sizes
        written = [one.dims for one in arguments if one.role in self._op.written]
        results = [set(names_in(dims)) for dims in (*written, *self._axes.frame.results)]
        kept = set.intersection(*results) if results else set()
        lacking = ({*names_in(one.dims)} - kept for one in arguments)
        return 1 + max(prod(sizes[name] for name in names) for names in lacking)


def _nudged(random: np.random.Generator, by: float, values: Array) -> Array:
    return np.asarray(values * (1 + by * random.standard_normal(values.shape)))


def _finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, 0.0)
