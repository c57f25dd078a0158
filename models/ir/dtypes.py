"""The element types of a case, by name."""

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

SIGNED = ("int8", "int16", "int32", "int64")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
INTEGERS = SIGNED + UNSIGNED
FLOATS = ("float16", "bfloat16", "float32", "float64")
REALS = ("bool", *INTEGERS, *FLOATS)  # the ordered dtypes that have arithmetic
FLOAT8 = ("float8_e4m3fn", "float8_e5m2")  # only moved and cast
COMPLEX = {"complex64": "float32", "complex128": "float64"}  # with the dtype of their parts
INEXACT = (*FLOATS, *FLOAT8, *COMPLEX)

DTYPES: dict[str, np.dtype[Any]] = {
    name: np.dtype(getattr(ml_dtypes, name, name)) for name in (*REALS, *COMPLEX, *FLOAT8)
}
NAMES: dict[np.dtype[Any], str] = {dtype: name for name, dtype in DTYPES.items()}

_RANGES = {"bool": (0, 1)} | {n: (int(np.iinfo(n).min), int(np.iinfo(n).max)) for n in INTEGERS}


def itemsize(dtype: str) -> int:
    return DTYPES[dtype].itemsize


def integer_range(dtype: str) -> tuple[int, int]:
    """The least and the greatest value of an integer or bool dtype."""
    return _RANGES[dtype]


def float_info(dtype: str) -> "np.finfo[Any]":
    return ml_dtypes.finfo(DTYPES[COMPLEX.get(dtype, dtype)])  # type: ignore[no-untyped-call]


def largest_float(dtype: str) -> float:
    return float(float_info(dtype).max)


def bits(array: Array) -> Array:
    """The same memory as unsigned integers or raw bytes, to compare or move it bit for bit."""
    return array.view(f"u{array.itemsize}" if array.itemsize <= 8 else f"V{array.itemsize}")


def from_parts(real: Array, imaginary: Array) -> Array:
    """Complex values. Unlike `real + 1j * imaginary`, it keeps infinities and signed zeros."""
    values = np.empty(np.shape(real), np.result_type(real.dtype, np.complex64))
    values.real, values.imag = real, imaginary
    return values


def widened(values: Array) -> Array:
    """The values in float64 or complex128."""
    with np.errstate(all="ignore"):
        return values.astype(np.complex128 if values.dtype.kind == "c" else np.float64)


def round_to(values: Array, dtype: str) -> Array:
    """float64 or complex128 values rounded once, to nearest even, to an inexact dtype."""
    with np.errstate(all="ignore"):
        if dtype != "bfloat16" and dtype not in FLOAT8:
            return values.astype(DTYPES[dtype])
        # ml_dtypes goes through float32, which can land on a tie that the value was not on.
        # Ties end in 15 zero bits or more: step those towards the value before rounding again.
        single = values.astype(np.float32)
        tie = (bits(single) & 0x7FFF == 0) & np.isfinite(single)
        if tie.any():
            towards = np.where(values > single, np.float32("inf"), np.float32("-inf"))
            single = np.where(tie & (single != values), np.nextafter(single, towards), single)
        return single.astype(DTYPES[dtype])
