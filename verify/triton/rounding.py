"""Results that a chip rounds once, where NumPy would round twice.

A step on the way is rounded to odd: if it is inexact, to the neighbour whose last bit is set.
With two bits to spare, the last rounding then gives what it would give on the exact value.
"""

import math
from fractions import Fraction
from typing import Any

import ml_dtypes
import numpy as np

from strideproof.models.ir.dtypes import NAMES, Array, round_to
from strideproof.verify.triton.values import unsigned


def _to_odd(nearest: Array, error: Array) -> Array:
    """`error` is what `nearest` lacks of the exact value."""
    moves = ((error < 0) | (error > 0)) & (unsigned(nearest) & 1 == 0)
    return np.where(moves, np.nextafter(nearest, (error * np.inf).astype(nearest.dtype)), nearest)


def _odd_sum(a: Array, b: Array) -> Array:
    total = a + b
    part = total - a
    return _to_odd(total, (a - (total - part)) + (b - part))


def converted(dtype: np.dtype[Any], data: Array) -> Array:
    """bfloat16 and the 8-bit floats are made from float32."""
    if dtype.kind == "i" or dtype.type in (np.float16, np.float32, np.float64):
        return data.astype(dtype)
    if data.dtype == np.float32 or data.itemsize < 4:
        return data.astype(np.float32, copy=False).astype(dtype)
    if data.dtype.kind in "iu":
        data = _odd_sum((data >> 16 << 16).astype(np.float64), (data & 0xFFFF).astype(np.float64))
    return round_to(data, NAMES[dtype])


def narrowed(dtype: np.dtype[Any], towards_zero: bool, data: Array) -> Array:
    wide = data.astype(np.float64)
    if dtype.itemsize == 1 and not (towards_zero and np.isinf(np.array(np.inf).astype(dtype))):
        most = float(ml_dtypes.finfo(dtype).max)  # type: ignore[no-untyped-call]
        wide = wide.clip(-most, most)  # the chips saturate
    made = converted(dtype, wide)
    if towards_zero:
        unsigned(made)[np.abs(made.astype(np.float64)) > np.abs(wide)] -= 1
    return made


def fused(a: Array, b: Array, c: Array) -> Array:
    """a * b + c."""
    if a.dtype == np.float64:
        return np.asarray(np.vectorize(_fused_doubles, otypes=[np.float64])(a, b, c))
    return converted(a.dtype, _odd_sum(a.astype(np.float64) * b, c.astype(np.float64)))


def _fused_doubles(a: float, b: float, c: float) -> float:
    if not (a and b and math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


def half_away(a: Array) -> Array:
    """To a whole number. Adding a half first would round too."""
    whole = np.trunc(a)
    return np.asarray(np.copysign(np.abs(whole) + (np.abs(a - whole) >= 0.5), a))
