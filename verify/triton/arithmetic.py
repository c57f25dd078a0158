"""The ops that work lane by lane, with the IR's own widths."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from strideproof.models.ir.dtypes import Array
from strideproof.models.ir.outcome import CannotCheck
from strideproof.verify.triton import rounding
from strideproof.verify.triton.ir import IrOp
from strideproof.verify.triton.values import dtype_of, poison, unsigned

Formula = Callable[..., Array]


def _on_unsigned(formula: Formula) -> Formula:
    return lambda *args: formula(*map(unsigned, args)).view(args[0].dtype)


def _signed(data: Array) -> Array:
    """As a signed integer, a true `i1` is -1."""
    return -data.view(np.int8) if data.dtype == np.bool_ else data


def _quotient(a: Array, b: Array) -> Array:
    """Towards zero."""
    return a // b if a.min() >= 0 and b.min() >= 0 else (a - np.fmod(a, b)) // b


def _remainder(a: Array, b: Array) -> Array:
    # NumPy divides by one number many times faster than it takes a remainder.
    return a - _quotient(a, b) * b if b.size == 1 and a.min() >= 0 else np.fmod(a, b)


def _high_half(a: Array, b: Array) -> Array:
    wide = object if a.itemsize == 8 else np.uint64
    return np.asarray((a.astype(wide) * b.astype(wide)) >> 8 * a.itemsize).astype(a.dtype)


def _in_float64(formula: Formula) -> Formula:
    return lambda *args: formula(*(one.astype(np.float64) for one in args))


def _extreme(choose: Formula, on_a_tie: Formula) -> Formula:
    """-0.0 counts as less than 0.0."""
    return lambda a, b: np.where(a == b, _on_unsigned(on_a_tie)(a, b), choose(a, b))


def _each(function: Callable[..., Any]) -> Formula:
    return np.vectorize(function, otypes=[np.float64])


def _counted(function: Callable[[int, int], int]) -> Formula:
    return lambda a: _each(lambda n: function(int(n), 8 * a.itemsize))(unsigned(a))


_INTEGER: dict[str, Formula] = {
    "addi": np.add,
    "subi": np.subtract,
    "muli": np.multiply,
    "divsi": _quotient,
    "remsi": _remainder,
    "divui": _on_unsigned(np.floor_divide),
    "remui": _on_unsigned(np.remainder),
    "andi": np.bitwise_and,
    "ori": np.bitwise_or,
    "xori": np.bitwise_xor,
    "shli": np.left_shift,
    "shrsi": np.right_shift,
    "shrui": _on_unsigned(np.right_shift),
    "minsi": np.minimum,
    "maxsi": np.maximum,
    "minui": _on_unsigned(np.minimum),
    "maxui": _on_unsigned(np.maximum),
    "absi": np.abs,
    "mulhiui": _on_unsigned(_high_half),
}
# Under the names of `arith`, `math` and libdevice. Each result is rounded to the op's type.
_REAL: dict[str, Formula] = {
    name: getattr(np, own or name)
    for name, _, own in (
        word.partition("=")
        for word in re.findall(
            r"\S+",
            """addf=add subf=subtract mulf=multiply divf=divide remf=fmod negf=negative absf=abs
            precise_divf=divide
            precise_sqrt=sqrt exp exp2 expm1 log log2 log10 log1p sqrt cbrt sin cos tan sinh cosh
            tanh asin=arcsin acos=arccos atan=arctan atan2=arctan2 asinh=arcsinh acosh=arccosh
            atanh=arctanh floor ceil trunc rint nearbyint=rint llrint=rint fabs abs llabs=abs fmod
            pow=power powi=power hypot copysign nextafter isnan isnand=isnan isinf
            isinfd=isinf finite=isfinite isfinited=isfinite signbit signbitd=signbit
            fdiv_rn=divide ddiv_rn=divide fdivide=divide fsqrt_rn=sqrt dsqrt_rn=sqrt""",
        )
    )
} | {
    "minimumf": _extreme(np.minimum, np.bitwise_or),
    "maximumf": _extreme(np.maximum, np.bitwise_and),
    **dict.fromkeys(("minnumf", "fmin"), _extreme(np.fmin, np.bitwise_or)),
    **dict.fromkeys(("maxnumf", "fmax"), _extreme(np.fmax, np.bitwise_and)),
    "rsqrt": _in_float64(lambda a: 1 / np.sqrt(a)),
    "fma": rounding.fused,
    "round": rounding.half_away,
    "erf": _in_float64(_each(math.erf)),
    "erfc": _in_float64(_each(math.erfc)),
    "popc": _counted(lambda n, _: n.bit_count()),
    "clz": _counted(lambda n, width: width - n.bit_length()),
    "ffs": _counted(lambda n, _: (n & -n).bit_length()),
}
_ORDERS = (np.less, np.less_equal, np.greater, np.greater_equal)
_FLOAT_TESTS: tuple[Formula, ...] = (  # by `arith.cmpf`'s predicate, less those that hold for NaN
    lambda a, b: (a < b) & False,
    np.equal,
    np.greater,
    np.greater_equal,
    np.less,
    np.less_equal,
    lambda a, b: (a < b) | (a > b),
    lambda a, b: (a == a) & (b == b),
)


def formula(op: IrOp) -> Formula | None:
    """From the operands' data to the result's. None if the op is not of this kind."""
    if len(op.types) != 1 or op.regions:
        return None
    name, dtype = op.name.partition(".")[2], dtype_of(op.types[0].element)
    if op.name == "tt.extern_elementwise":
        name = re.sub(r"^__nv_(fast_)?", "", op.text("symbol"))
        name = next((one for one in (name, name[:-1], name[:-2]) if one in _REAL), "")
        if not name or not re.fullmatch(rf"__nv_(fast_)?{name}(f|ll)?", op.text("symbol")):
            raise CannotCheck(f"the Triton executor lacks the function {op.text('symbol')}")
    if name in _INTEGER and dtype == np.bool_:
        return lambda *args: (_INTEGER[name](*map(_signed, args)) & 1).astype(np.bool_)
    if name in _INTEGER:
        return _INTEGER[name]
    if name in _REAL:
        return lambda *args: _REAL[name](*args).astype(dtype, copy=False)
    if name == "cmpi":
        return _integer_test(op.number("predicate"))
    if name == "cmpf":
        return _float_test(op.number("predicate"))
    if name == "clampf":
        names = ("minimumf", "maximumf") if op.number("propagateNan") else ("minnumf", "maxnumf")
        least, most = (_REAL[one] for one in names)
        return lambda a, low, high: least(most(a, low), high)
    if name == "addptr":
        size = dtype_of(op.types[0].pointee).itemsize
        return lambda base, count: base + np.multiply(_signed(count), size, dtype=np.int64)
    return _cast(name, op, dtype)


def _integer_test(predicate: int) -> Formula:
    if predicate < 2:
        return np.not_equal if predicate else np.equal
    test, read = _ORDERS[(predicate - 2) % 4], _signed if predicate < 6 else unsigned
    return lambda a, b: test(read(a), read(b))


def _float_test(predicate: int) -> Formula:
    if predicate < 8:
        return _FLOAT_TESTS[predicate]
    opposite = _FLOAT_TESTS[{8: 6, 9: 5, 10: 4, 11: 3, 12: 2, 13: 1, 14: 7, 15: 0}[predicate]]
    return lambda a, b: ~opposite(a, b)


def _cast(name: str, op: IrOp, dtype: np.dtype[Any]) -> Formula | None:
    if name == "bitcast":
        return lambda a: a.view(dtype)
    if name == "trunci" and dtype == np.bool_:
        return lambda a: (a & 1).astype(dtype)
    if name in ("extsi", "trunci", "sitofp", "extf", "truncf"):
        return lambda a: rounding.converted(dtype, _signed(a))
    if name in ("extui", "uitofp"):
        return lambda a: rounding.converted(dtype, unsigned(a))
    if name in ("fptosi", "fptoui"):
        register = np.dtype(f"{name[4].replace('s', 'i')}{max(dtype.itemsize, 2)}")
        return lambda a: _saturated(register, a).astype(dtype)
    if name == "fp_to_fp":
        return partial(rounding.narrowed, dtype, op.number("rounding", 1) == 0)
    return None


def _saturated(register: np.dtype[Any], data: Array) -> Array:
    """Triton leaves a float that does not fit undefined. NVIDIA's chips saturate it, at 16 bits
    or more, so an 8-bit result wraps."""
    wide, limits = np.nan_to_num(data.astype(np.float64)), np.iinfo(register)
    made = np.maximum(wide, limits.min).astype(register)
    made[wide >= limits.max] = limits.max
    return made


def constant(op: IrOp) -> Array:
    ((element, shape),) = op.types
    dtype = dtype_of(element)
    text = op.attrs.get("value", "").removeprefix("dense<").removesuffix(">")
    if op.name == "ub.poison":  # what a variable holds before the loop or branch that sets it
        made = poison(dtype)
    elif text.startswith(("[", '"')):
        raise CannotCheck("the Triton executor lacks constants whose lanes differ")
    elif text in ("true", "false"):
        made = np.array(text == "true")
    elif dtype.kind == "i" or text.startswith("0x"):
        made = np.array(int(text, 0) % 256**dtype.itemsize, f"u{dtype.itemsize}").view(dtype)
    else:
        made = np.array(float(text)).astype(dtype)
    return made.reshape((1,) * (1 + len(shape)))
