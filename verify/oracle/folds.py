"""Sums, products and extremes of groups of terms, in any order.

A reduce groups terms by axis and a scatter by address; both are judged by the bounds here.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, Protocol

import numpy as np

from strideproof.models.ir.case import Node
from strideproof.models.ir.dtypes import COMPLEX, Array, widened
from strideproof.verify.oracle.expected import Expected, joined, with_unsure
from strideproof.verify.oracle.rounding import (
    FORMATS,
    FUNCTION_ULPS,
    Format,
    operand_bounds,
    rounded,
)

_UFUNCS = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
_REDUCES = {"sum": "add", "mean": "add", "prod": "mul", "max": "max", "min": "min"}
_OWN_UNIT = 2.0**-53  # the oracle rounds too


class Grouping(Protocol):
    def __call__(self, ufunc: np.ufunc, terms: Array) -> Array:
        """Combine each group's terms, in the dtype of the terms."""


@dataclass(frozen=True, slots=True)
class ByAxes:
    axes: tuple[int, ...]
    keepdims: bool

    def __call__(self, ufunc: np.ufunc, terms: Array) -> Array:
        return np.asarray(ufunc.reduce(terms, self.axes, terms.dtype, keepdims=self.keepdims))


@dataclass(frozen=True, slots=True)
class ByAddress:
    """Flat terms: first one for each of `count` groups, then one for each entry of `groups`."""

    count: int
    groups: Array

    def __call__(self, ufunc: np.ufunc, terms: Array) -> Array:
        result = terms[: self.count].copy()
        ufunc.at(result, self.groups, terms[self.count :])
        return result


def evaluate(node: Node, args: Sequence[Expected], float32_sums: bool = False) -> Expected:
    (x,), axes = args, node.attrs["axes"]
    name = node.op.removeprefix("reduce_")
    mean_of = prod(x.value.shape[axis] for axis in axes) if name == "mean" else None
    return fold(_REDUCES[name], x, ByAxes(axes, node.attrs["keepdims"]), mean_of, float32_sums)


def fold(
    how: str,
    terms: Expected,
    each: Grouping,
    mean_of: int | Array | None = None,
    float32_sums: bool = False,
) -> Expected:
    """`how` is add, mul, max or min. `mean_of` divides each sum by that count.

    With `float32_sums`, narrower terms are combined in float32 and rounded once.
    """
    ufunc = _UFUNCS[how]
    if terms.is_complex and how == "add":
        result = joined(*(fold(how, part, each, mean_of) for part in terms.parts()))
    elif terms.is_complex:
        result = _complex_product(terms, each)
    elif not terms.is_float:
        result = Expected(each(ufunc, terms.value))
    else:
        nominal = each(ufunc, terms.value.astype(np.float64))
        form = FORMATS[terms.dtype]
        form = FORMATS["float32"] if float32_sums and form.digits < 24 else form
        if how == "add":
            result = _sum(terms, nominal, each, mean_of, form)
        elif how == "mul":
            result = _product(terms, nominal, each, form)
        else:
            low, high = (each(ufunc, end) for end in terms.bounds())
            result = Expected(nominal.astype(terms.value.dtype), low, high)
    return (
        result if terms.unsure is None else with_unsure(result, each(np.logical_or, terms.unsure))
    )


def _whole(low: Array, high: Array, each: Grouping) -> Array:
    """The groups whose terms are all known integers."""
    broken = (low != high) | (np.trunc(low) != low)
    return np.asarray(each(np.add, np.asarray(broken, np.float64)) == 0)  # faster than logical_or


def _sum(
    terms: Expected, nominal: Array, each: Grouping, mean_of: int | Array | None, form: Format
) -> Expected:
    """In any order, n terms err by at most (n - 1) u times the sum of their magnitudes.

    That is Jeannerod and Rump's bound, which unlike the classic one holds for every n.
    """
    low, high = operand_bounds(terms)
    special: Array = np.zeros(())  # the sum of the infinities and NaNs
    real = np.isfinite(low) & np.isfinite(high)
    if not real.all():
        special = each(np.add, np.where(real, 0.0, low))
        low, high = np.where(real, low, 0.0), np.where(real, high, 0.0)
    gain, loss = each(np.add, np.maximum(high, 0.0)), each(np.add, np.maximum(-low, 0.0))
    count = each(np.add, np.asarray((low != 0) | (high != 0), np.float64))
    growth = np.maximum(count - 1, 0) * (form.unit * (1 + 2.0**-10) + _OWN_UNIT)
    tiny = count * form.underflow
    scale: Any
    division: Any
    if mean_of is None:
        # Integers whose partial sums all fit the significand add exactly in every order.
        inexact = ~_whole(low, high, each) | (np.maximum(gain, loss) > 2.0 ** min(form.digits, 52))
        growth, tiny = growth * inexact, tiny * (inexact & form.flushes)
        scale, division, error = 1.0, 0.0, growth
    else:
        # The division may come before the sum or after it, and its divisor may be rounded.
        own, scale = FORMATS[terms.dtype], 1 / np.where(mean_of, mean_of, np.nan)
        division = (2 * FUNCTION_ULPS + 2) * own.unit + 4 * _OWN_UNIT
        # A subnormal reciprocal has fewer digits.
        division += np.where(scale < own.smallest_normal, own.smallest / scale, 0.0)
        error, tiny = (1 + growth) * (1 + division) - 1, count * own.underflow
    overflows = np.maximum(gain, loss) * (1 + growth) > form.largest
    error = error * gain * scale + error * loss * scale + tiny
    low_sum = each(np.add, low)
    high_sum = low_sum if high is low else each(np.add, high)
    least, most = low_sum * scale - error, high_sum * scale + error
    if low.size and (growth > 0.25).any():
        # The bound nears the sum itself. Terms of one sign never add up to less than the largest,
        # and each rounding keeps at least 1 - u of their sum.
        keep, kept = scale * (1 - division), np.exp(-growth / (1 - 2 * form.unit))
        floor = np.maximum(each(np.maximum, low), low_sum * kept) * keep - tiny
        ceiling = np.minimum(each(np.minimum, high), high_sum * kept) * keep + tiny
        least = np.where(loss == 0, np.maximum(least, floor), least)
        most = np.where(gain == 0, np.minimum(most, ceiling), most)
    finite = (special == 0) & (mean_of != 0)
    least, most = (np.where(special == 0, end, special) for end in (least, most))
    value = nominal if mean_of is None else nominal / np.asarray(mean_of, np.float64)
    return rounded(value, least, most, terms.dtype, finite, overflows)


def _complex_product(terms: Expected, each: Grouping) -> Expected:
    """Each product errs by at most sqrt(5) u of its modulus: Brent, Percival and Zimmermann.

    Libraries differ over infinities, so a product with a term that is not finite is not compared.
    """
    part, (low, high) = COMPLEX[terms.dtype], terms.bounds()
    form, modulus = FORMATS[part], abs(widened(terms.value))
    radius = abs(high - low) + 2 * form.smallest_normal
    large, nominal = modulus + radius, each(np.multiply, widened(terms.value))
    steps = each(np.add, np.ones(terms.shape))
    up = np.exp(steps * np.log1p(3 * (form.unit + _OWN_UNIT)))
    peak = each(np.multiply, np.maximum(large, 1.0)) * up
    error = (
        each(np.multiply, large) * up
        - each(np.multiply, modulus)
        + 4 * steps * form.underflow * peak
    )
    finite, unsure = np.isfinite(nominal), np.asarray(~(2 * peak <= form.largest))
    ends = (np.asarray(nominal.real), np.asarray(nominal.imag))
    return joined(*(rounded(one, one - error, one + error, part, finite, unsure) for one in ends))


def _product(terms: Expected, nominal: Array, each: Grouping, form: Format) -> Expected:
    low, high = operand_bounds(terms)
    real = np.isfinite(low) & np.isfinite(high)
    special = each(np.multiply, np.where(real, 1.0, abs(low)))  # 1, infinity or NaN
    large = np.where(real, np.maximum(-low, high), 1.0)
    small = np.where(real, np.maximum(np.maximum(low, -high), 0.0), 1.0)
    # The largest and the smallest partial product that any order can meet.
    peak = each(np.multiply, np.maximum(large, 1.0))
    dip = each(np.multiply, np.minimum(small, 1.0))
    count = each(np.add, np.asarray((small != 1) | (large != 1), np.float64))
    exact = _whole(low, high, each) & (peak <= 2.0 ** min(form.digits, 52))
    steps = np.where(exact, 0, np.maximum(count - 1, 0))
    unit = form.unit * (1 + 2.0**-10) + 2 * _OWN_UNIT
    up, down = np.exp(steps * np.log1p(unit)), np.exp(steps * np.log1p(-unit))
    underflows = (dip * down < form.smallest_normal) & (each(np.logical_and, large > 0))
    lost = np.where(underflows, steps * form.underflow * peak * up, 0.0)
    most = each(np.multiply, large) * up + lost
    least = np.maximum(each(np.multiply, small) * down - lost, 0.0)
    least = np.where(each(np.logical_or, np.asarray((low < 0) & (high > 0))), -most, least)
    finite = special == 1
    least, most = np.where(finite, least, special), np.where(finite, most, special)
    negative = each(np.logical_xor, np.asarray(low < 0))
    least, most = np.where(negative, -most, least), np.where(negative, -least, most)
    overflows = finite & (peak * up > form.largest)
    zero_times_infinity = np.isinf(special) & (dip * down < form.smallest_normal)
    return rounded(nominal, least, most, terms.dtype, finite, overflows, zero_times_infinity)
