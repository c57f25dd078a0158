"""Elementwise ops: exact on integers, interval arithmetic on floats."""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from strideproof.models.ir.case import Node
from strideproof.models.ir.dtypes import COMPLEX, DTYPES, INEXACT, Array, integer_range
from strideproof.verify.oracle.expected import Expected, either, joined, move, with_unsure
from strideproof.verify.oracle.folds import ByAxes, fold
from strideproof.verify.oracle.rounding import operand_bounds, rounded, step_out, within_ulps

Range = tuple[Array, Array]

_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "abs": np.abs,
    "neg": np.negative,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "relu": lambda x: np.maximum(x, x.dtype.type(0)),
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "minimum": np.minimum,
    "maximum": np.maximum,
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_SELECTIONS = ("abs", "neg", "relu", "minimum", "maximum")  # they never round


def evaluate(node: Node, args: Sequence[Expected]) -> Expected:
    if node.op == "where":
        cond, a, b = args
        chosen = move(lambda yes, no: np.asarray(np.where(cond.value, yes, no)), a, b)
        return with_unsure(chosen, cond.unsure)
    if node.op == "cast":
        result = cast(args[0], node.attrs["dtype"])
    elif args[0].is_complex:
        result = _complex(node, args)
    elif not args[0].is_float:
        result = Expected(np.asarray(_FUNCTIONS[node.op](*(arg.value for arg in args))))
    elif node.op in _COMPARISONS:
        result = _compare(node.op, *args)
    elif node.op in _SELECTIONS:
        result = _select(node.op, args)
    else:
        result = _arithmetic(node.op, args)
    return with_unsure(result, *(arg.unsure for arg in args))


def _complex(node: Node, args: Sequence[Expected]) -> Expected:
    if node.op == "mul":
        both = move(lambda a, b: np.stack(np.broadcast_arrays(a, b)), *args)
        return fold("mul", both, ByAxes((0,), keepdims=False))
    real, imaginary = (
        evaluate(node, parts) for parts in zip(*(arg.parts() for arg in args), strict=True)
    )
    if node.op not in _COMPARISONS:
        return joined(real, imaginary)
    agree = np.logical_and if node.op == "eq" else np.logical_or
    value = np.asarray(agree(real.value, imaginary.value))
    return Expected(value, unsure=either(real.unsure, imaginary.unsure))


def _nominal(op: str, args: Sequence[Expected]) -> Array:
    return np.asarray(_FUNCTIONS[op](*(arg.value.astype(np.float64) for arg in args)))


def _compare(op: str, a: Expected, b: Expected) -> Expected:
    (a_low, a_high), (b_low, b_high) = a.bounds(), b.bounds()
    if op in ("eq", "ne"):
        points = (a_low == a_high) & (b_low == b_high)
        unsure = (a_low <= b_high) & (b_low <= a_high) & ~points
    else:
        unsure = _FUNCTIONS[op](a_low, b_high) != _FUNCTIONS[op](a_high, b_low)
    return with_unsure(Expected(_nominal(op, (a, b))), unsure)


def _select(op: str, args: Sequence[Expected]) -> Expected:
    lows, highs = zip(*(arg.bounds() for arg in args), strict=True)
    if op == "abs":
        low, high = np.maximum(np.maximum(lows[0], -highs[0]), 0), np.maximum(-lows[0], highs[0])
    elif op == "neg":
        low, high = -highs[0], -lows[0]
    else:
        low, high = _FUNCTIONS[op](*lows), _FUNCTIONS[op](*highs)
    value = _nominal(op, args).astype(args[0].value.dtype)
    return Expected(value, np.asarray(low), np.asarray(high))


def _arithmetic(op: str, args: Sequence[Expected]) -> Expected:
    dtype = args[0].dtype
    ranges = [operand_bounds(arg) for arg in args]
    finite = reduce(np.logical_and, [np.isfinite(low) for low, _ in ranges])
    unsure = None
    if op in ("add", "sub"):
        b_low, b_high = ranges[1]
        low, high = _add(ranges[0], (b_low, b_high) if op == "add" else (-b_high, -b_low))
    elif op == "mul":
        low, high = _corners(np.multiply, ranges)
        # A product of two float32 numbers is exact in float64.
        short = [end.astype(np.float32) == end for ends in ranges for end in ends]
        low, high = step_out(low, high, ~reduce(np.logical_and, short))
        unsure = None if finite.all() else _infinity_meets_zero(*ranges)
    else:
        low, high = within_ulps(*_corners(_FUNCTIONS[op], ranges), dtype)
        if op in ("div", "rsqrt"):
            # The pole. A moved zero has a known sign and gives an infinity; a computed one has not.
            below, above = ranges[-1]
            at_zero = (below <= 0) & (above >= 0)
            signed = (below == above) & (args[-1].low is None)
            finite, unsure = finite & ~at_zero, at_zero & ~signed
        if op in ("sqrt", "rsqrt"):
            below, above = ranges[0]
            finite = finite & (above >= 0)
            straddles = (below < 0) & (above >= 0)
            unsure = straddles if unsure is None else unsure | straddles
    return rounded(_nominal(op, args), low, high, dtype, finite, unsure)


def _infinity_meets_zero(a: Range, b: Range) -> Array:
    """Where an infinity is multiplied by something that may or may not be zero."""

    def maybe_zero(ends: Range) -> Array:
        return np.asarray((ends[0] <= 0) & (ends[1] >= 0) & (ends[0] != ends[1]))

    return np.asarray((np.isinf(a[0]) & maybe_zero(b)) | (np.isinf(b[0]) & maybe_zero(a)))


def _add(a: Range, b: Range) -> Range:
    low, high = a[0] + b[0], a[1] + b[1]
    # Subtracting the larger term from a rounded sum is exact, so it shows any rounding.
    exact = (
        (low - a[0] == b[0]) & (low - b[0] == a[0]) & (high - a[1] == b[1]) & (high - b[1] == a[1])
    )
    return step_out(low, high, ~exact)


def _corners(function: Callable[..., Array], ranges: Sequence[Range]) -> Range:
    """The range of a function that is monotonic in each argument."""
    ends = [(low,) if low is high else (low, high) for low, high in ranges]
    if len(ends) == 1:
        results = [function(x) for x in ends[0]]
    else:
        results = [function(x, y) for x in ends[0] for y in ends[1]]
    return reduce(np.minimum, results), reduce(np.maximum, results)


def _cast_complex(x: Expected, dtype: str) -> Expected:
    real, imaginary = x.parts() if x.is_complex else (x, Expected(np.zeros(x.shape, np.float32)))
    if dtype in COMPLEX:
        return joined(cast(real, COMPLEX[dtype]), cast(imaginary, COMPLEX[dtype]))
    result, lost = cast(real, dtype), cast(imaginary, "bool")
    if dtype == "bool":
        return Expected(
            np.asarray(result.value | lost.value), unsure=either(result.unsure, lost.unsure)
        )
    return with_unsure(result, lost.value, lost.unsure)  # a real dtype has no room for that part


def cast(x: Expected, dtype: str) -> Expected:
    if dtype == x.dtype:
        return x
    if x.is_complex or dtype in COMPLEX:
        return _cast_complex(x, dtype)
    if dtype in INEXACT:
        low, high = operand_bounds(x) if x.is_float else x.bounds()
        if not x.is_float:
            low, high = step_out(low, high, abs(low) >= 2.0**53)
        return rounded(x.value.astype(np.float64), low, high, dtype, np.isfinite(low))
    if not x.is_float:
        (least, greatest), (own_least, own_greatest) = integer_range(dtype), integer_range(x.dtype)
        result = Expected(x.value.astype(DTYPES[dtype]))
        if "bool" in (dtype, x.dtype):
            return result
        outside = (x.value < max(least, own_least)) | (x.value > min(greatest, own_greatest))
        return with_unsure(result, outside)
    nominal = x.value.astype(np.float64)
    if dtype == "bool":
        low, high = x.bounds()
        return with_unsure(
            Expected(np.asarray(nominal != 0)), (low <= 0) & (high >= 0) & (low != high)
        )
    least, greatest = integer_range(dtype)
    low, high = (np.trunc(end) for end in x.bounds())
    fits = (low >= float(least)) & (high < float(greatest + 1))
    value = np.where(fits, np.trunc(nominal), 0).astype(DTYPES[dtype])
    return with_unsure(Expected(value), ~fits | (low != high))
