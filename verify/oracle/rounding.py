"""What rounding may do to a range of exact results.

An intermediate may be held in its stated dtype or in any wider one, so rounding widens a range
to include the rounded ends; it never replaces them. A result that needs no rounding stays a point.
"""

from dataclasses import dataclass

import numpy as np

from strideproof.models.ir.dtypes import FLOAT8, FLOATS, Array, float_info, round_to
from strideproof.verify.oracle.expected import Expected, with_unsure

FUNCTION_ULPS = 4  # of exp, sqrt, rsqrt and div


@dataclass(frozen=True, slots=True)
class Format:
    """`unit` is the relative error of one rounding; `underflow` the absolute error near zero."""

    digits: int
    unit: float
    largest: float
    smallest_normal: float
    smallest: float
    flushes: bool

    @property
    def underflow(self) -> float:
        return self.smallest_normal if self.flushes else self.smallest


def _format(dtype: str) -> Format:
    info = float_info(dtype)
    digits = int(info.nmant) + 1
    # Hardware may flush subnormals to zero, but the narrow formats need theirs.
    extremes = (float(info.max), float(info.smallest_normal), float(info.smallest_subnormal))
    return Format(digits, 2.0**-digits, *extremes, flushes=dtype not in ("float16", *FLOAT8))


FORMATS = {dtype: _format(dtype) for dtype in (*FLOATS, *FLOAT8)}


def flushed(low: Array, high: Array, dtype: str) -> tuple[Array, Array]:
    """A range that reaches into the subnormals also holds zero."""
    form = FORMATS[dtype]
    if form.flushes:
        above, below = (
            (low > 0) & (low < form.smallest_normal),
            (high < 0) & (high > -form.smallest_normal),
        )
        if above.any() or below.any():
            return np.where(above, 0.0, low), np.where(below, 0.0, high)
    return low, high


def operand_bounds(operand: Expected) -> tuple[Array, Array]:
    """The range of an operand as arithmetic reads it."""
    return flushed(*operand.bounds(), operand.dtype)


def step_out(low: Array, high: Array, inexact: Array) -> tuple[Array, Array]:
    """Cover the oracle's own float64 rounding, and so any format wider than that."""
    inexact = inexact & np.isfinite(low) & np.isfinite(high)
    if not inexact.any():
        return low, high
    return (
        np.where(inexact, np.nextafter(low, -np.inf), low),
        np.where(inexact, np.nextafter(high, np.inf), high),
    )


def within_ulps(low: Array, high: Array, dtype: str) -> tuple[Array, Array]:
    """The range of a library function whose exact results are `low` to `high`."""
    form = FORMATS[dtype]
    ulps = FUNCTION_ULPS + (dtype == "float64")  # the oracle's own function errs too

    def error(exact: Array) -> Array:
        # A result just under a power of two may be measured in the ulp above it.
        exponent = np.frexp(exact * (1 + 2 * ulps * form.unit))[1]
        ulp = np.where(exact == 0, 0.0, np.ldexp(1.0, exponent - form.digits))
        return np.where(np.isfinite(exact), ulps * np.maximum(ulp, form.smallest), 0.0)

    return low - error(low), high + error(high)


def rounded(
    nominal: Array, low: Array, high: Array, dtype: str, finite: Array, *unsure: Array | None
) -> Expected:
    """The answers in `dtype` for exact results from `low` to `high`.

    `finite` marks where the exact result is a real number, so that leaving the range of the
    dtype is an overflow. Elsewhere an infinity or NaN is the answer, if both ends agree on it.
    """
    low, high = flushed(np.asarray(low), np.asarray(high), dtype)
    beyond = ~(np.maximum(abs(low), abs(high)) <= FORMATS[dtype].largest)
    doubtful = None
    if beyond.any():
        agreed = (low == high) | (np.isnan(low) & np.isnan(high))
        doubtful = beyond & (finite | ~agreed)
        if dtype in FLOAT8:  # one has no infinity, and hardware saturates in both
            doubtful = beyond & ~(np.isnan(low) & np.isnan(high))
    for step in {"float64": (), "float32": ("float32",)}.get(dtype, ("float32", dtype)):
        low = np.asarray(np.minimum(low, round_to(low, step).astype(np.float64)))
        high = np.asarray(np.maximum(high, round_to(high, step).astype(np.float64)))
    value = np.asarray(round_to(np.asarray(nominal), dtype))
    return with_unsure(Expected(value, low, high), doubtful, *unsure)
