"""Expected against actual. This is the only home of tolerances."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from strideproof.models.ir.dtypes import FLOAT8, Array, round_to
from strideproof.models.ir.errors import InputError
from strideproof.verify.oracle import Expected
from strideproof.verify.oracle.expected import identical as identical
from strideproof.verify.results import Difference


@dataclass(frozen=True, slots=True)
class Tolerance:
    """How far the user widens the derived bound of computed floats. Moved data stays exact."""

    rtol: float = 0.0
    atol: float = 0.0

    def __post_init__(self) -> None:
        for name, value in (("rtol", self.rtol), ("atol", self.atol)):
            if not 0 <= value < np.inf:
                raise InputError(f"{name} is {value}; use a finite number, 0 or more")


DERIVED_BOUND = Tolerance()
_FEW_ELEMS = 1 << 12  # so few are soonest compared as bytes


def same_outputs(a: Mapping[str, Array], b: Mapping[str, Array]) -> bool:
    return a.keys() == b.keys() and all(
        (a[name].dtype, a[name].shape) == (b[name].dtype, b[name].shape)
        and identical(a[name], b[name]).all()
        for name in a
    )


def _limits(expected: Expected, tolerance: Tolerance, slack: Array | None) -> tuple[Array, Array]:
    low, high = expected.bounds()
    if tolerance == DERIVED_BOUND and slack is None:
        return low, high
    size = np.maximum(abs(low), abs(high))
    extra = tolerance.atol + tolerance.rtol * size + (0.0 if slack is None else slack)
    extra = np.where(np.isfinite(size), extra, 0.0)
    low, high = np.asarray(low - extra), np.asarray(high + extra)
    if slack is None:
        return low, high
    # A kernel's own bound holds before its last rounding.
    ends = [round_to(end, expected.dtype).astype(np.float64) for end in (low, high)]
    return np.minimum(low, ends[0]), np.maximum(high, ends[1])


def accepted(
    expected: Expected, got: Array, tolerance: Tolerance = DERIVED_BOUND, slack: Array | None = None
) -> Array:
    """Which elements of `got`, of the right dtype and shape, are right."""
    right = identical(expected.value, got)
    if right.all():
        return right
    if expected.low is not None and expected.is_complex:
        real, imaginary = expected.parts()
        right = accepted(real, got.real, tolerance) & accepted(imaginary, got.imag, tolerance)
    elif expected.low is not None:
        with np.errstate(all="ignore"):
            low, high = _limits(expected, tolerance, slack)
            wide = got.astype(np.float64)
            right = right | ((low <= wide) & (wide <= high) & ~expected.moved_mask())
    if expected.unsure is not None:
        right = right | expected.unsure
    right = np.array(right, order="C")
    if expected.stores is not None:
        positions, stored = expected.stores
        won = accepted(stored, got.reshape(-1)[positions], tolerance)
        right.reshape(-1)[positions[won]] = True
    return right


def is_slight(expected: Expected, got: Array) -> bool:
    """Whether another way to round, such as a sum in fixed point, could explain all of `got`."""
    if expected.low is None:
        return False
    sizes = np.abs(expected.low)
    scale = float(sizes.max(initial=0, where=np.isfinite(sizes)))
    return bool(accepted(expected, got, Tolerance(2**-7, scale * 2**-16)).all())


def wrong_form(
    expected: Mapping[str, Expected], got: Mapping[str, Array]
) -> tuple[str, str] | None:
    """What is missing, or has the wrong shape or dtype: a site and a message."""
    for name, want in expected.items():
        if name not in got:
            return "missing output", f"output {name} is missing"
        if got[name].shape != want.value.shape:
            shapes = list(got[name].shape), list(want.value.shape)
            return "shape", f"{name} has shape {shapes[0]}, expected {shapes[1]}"
        if got[name].dtype != want.value.dtype:
            return "dtype", f"{name} has dtype {got[name].dtype}, expected {want.dtype}"
    return None


def first_difference(
    expected: Mapping[str, Expected],
    got: Mapping[str, Array],
    tolerance: Tolerance,
    slack: Mapping[str, Array],
) -> Difference | None:
    for name, want in expected.items():
        if want.value.size <= _FEW_ELEMS and want.value.tobytes() == got[name].tobytes():
            continue
        right = accepted(want, got[name], tolerance, slack.get(name))
        if not right.all():
            wrong = np.asarray(~right)
            flat = int(np.argmax(wrong))
            at = tuple(int(c) for c in np.unravel_index(flat, wrong.shape))
            wanted = _describe(want, at, flat)
            count = int(wrong.sum())
            return Difference(name, at, show(got[name][at]), wanted, count, wrong, want.value)
    return None


def show(value: np.generic) -> str:
    """One element, in enough digits to tell it from its neighbours."""
    return str(np.float32(value)) if value.dtype.name in ("bfloat16", *FLOAT8) else str(value)


def _describe(expected: Expected, at: tuple[int, ...], flat: int) -> str:
    if expected.stores is not None:
        positions, stored = expected.stores
        options = list(dict.fromkeys(map(show, stored.value[positions == flat][:64])))
        if len(options) > 1:
            return f"one of {', '.join(options[:6])}{', ...' if len(options) > 6 else ''}"
    text = show(expected.value[at])
    if expected.low is not None and expected.high is not None:
        with np.errstate(all="ignore"):
            width = abs(expected.high[at] - expected.low[at])
        text += f" (within {width / 2:.2g})" if width > 0 else ""
    return text
