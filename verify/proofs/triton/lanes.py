"""The value of one lane of a block, as an integer that never wraps.

`exact` is the condition under which the machine has that same integer. Arithmetic below 64 bits
owes that its result fits. At 64 bits the two need only agree modulo 2^64, until a division or a
comparison looks at the value.
"""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from strideproof.models.address.domain import (
    Bool,
    Int,
    both,
    either,
    implies,
    maximum,
    minimum,
    negate,
    select,
)
from strideproof.verify.proofs.triton import kinds
from strideproof.verify.proofs.triton.kinds import PYTHON, Kinds, fits, promoted
from strideproof.verify.proofs.triton.regions import Guard, Region
from strideproof.verify.proofs.triton.run import WrapperPath, conjuncts


class Address(NamedTuple):
    """Where `when` holds, a pointer is this many bytes past the first element of the region."""

    when: Bool
    region: Region
    item_bytes: int
    offset_bytes: Int


class LaneValue(NamedTuple):
    """`value` is an integer, a truth value or a tuple of `Address`. It is None for a float.

    One that `is_loose` comes from data or from an op that is not followed, and may be anything.
    """

    value: Any
    kinds: Kinds = {"int1": True}  # noqa: RUF012
    exact: Bool = True
    is_loose: bool = False


class Viewpoint:
    """What is known to hold where a value is used, which settles some of its selections."""

    def __init__(self, path: WrapperPath, guard: Guard) -> None:
        self.path, self.guard = path, guard
        self._known = {id(one) for one in guard}
        self.values: dict[Any, LaneValue] = {}

    def settles(self, condition: Bool) -> Bool:
        if all(id(one) in self._known for one in conjuncts(condition)):
            return True
        return False if id(negate(condition)) in self._known else condition


def chosen(view: Viewpoint, test: LaneValue, then: LaneValue, other: LaneValue) -> LaneValue:
    """Of two values that have one type."""
    taken = view.settles(test.value)
    exact = both(test.exact, select(taken, then.exact, other.exact))
    if isinstance(taken, bool):
        return (then if taken else other)._replace(exact=exact)
    if then.value is None or other.value is None:
        return LaneValue(None)
    if isinstance(then.value, tuple):
        sides = ((taken, then.value), (negate(taken), other.value))
        value: Any = tuple(a._replace(when=both(w, a.when)) for w, some in sides for a in some)
    else:
        value = select(taken, then.value, other.value)
    return LaneValue(value, kinds.chosen(taken, then.kinds, other.kinds), exact)


def _result(value: Int, types: Kinds, *exact: Bool) -> LaneValue:
    return LaneValue(value, types, both(*exact, fits(value, types, up_to_bits=32)))


def looked_at(*operands: LaneValue) -> tuple[Kinds, Bool]:
    """Their common type, and the condition that each has its own value in that type."""
    types = promoted(operands[0].kinds, operands[-1].kinds)
    owed = []
    for one in operands:
        owed.append(one.exact)
        signed = [when for kind, when in one.kinds.items() if not kind.startswith("u")]
        unsigned = [when for kind, when in types.items() if kind.startswith("u")]
        owed.append(implies(both(either(*signed), either(*unsigned)), one.value >= 0))
        owed.append(fits(one.value, {k: w for k, w in one.kinds.items() if k.endswith("64")}))
    return types, both(*owed)


def _ring(formula: Callable[[Int, Int], Int], _: Viewpoint, a: LaneValue, b: LaneValue) -> Any:
    return _result(formula(a.value, b.value), promoted(a.kinds, b.kinds), a.exact, b.exact)


def _division(part: int, view: Viewpoint, a: LaneValue, b: LaneValue) -> LaneValue:
    """Towards zero. Python's own rounds down, so two constants must not be negative."""
    path, (types, exact) = view.path, looked_at(a, b)
    top, bottom = +a.value, +b.value
    exact = both(exact, bottom > 0, implies(types.get(PYTHON, False), top >= 0))
    if path.holds(view.guard, top >= 0):
        if path.interval(top)[0] < 0:  # so that the quotient is known not to be negative
            top = maximum(top, 0)
        return LaneValue(path.divide_by_nonzero(top, bottom)[part], types, exact)
    made = path.divide_by_nonzero(abs(top), bottom)[part]
    return LaneValue(select(top >= 0, made, -made), types, exact)


def _extreme(pick: Callable[[Int, Int], Int], _: Viewpoint, a: LaneValue, b: LaneValue) -> Any:
    types, exact = looked_at(a, b)
    return LaneValue(pick(+a.value, +b.value), types, exact)


def _shift(left: bool, view: Viewpoint, a: LaneValue, b: LaneValue) -> LaneValue | None:
    if not isinstance(b.value, int) or not 0 <= b.value < 64:
        return None
    types, exact = looked_at(a, b)
    short = either(*(when for k, when in types.items() if 0 < kinds.bits_of(k) <= b.value))
    if left:
        return _result(a.value * (1 << b.value), types, a.exact, b.exact, negate(short))
    shifted = view.path.divide_by_nonzero(+a.value, 1 << b.value)[0]
    return LaneValue(shifted, types, both(exact, negate(short)))


def _masked(view: Viewpoint, a: LaneValue, b: LaneValue) -> LaneValue | None:
    """With a mask of low bits, or its complement. Of other masks, only that the result is less."""
    path, (types, exact) = view.path, looked_at(a, b)
    for value, mask in ((+a.value, +b.value), (+b.value, +a.value)):
        if path.is_low_bits(mask):
            return LaneValue(path.divide_by_nonzero(value, mask + 1)[1], types, exact)
        if isinstance(mask, int) and path.is_low_bits(~mask):
            return LaneValue(path.divide_by_nonzero(value, -mask)[0] * -mask, types, exact)
    x, y = +a.value, +b.value
    bounds = [lambda v, n=n: implies(n >= 0, both(v >= 0, v <= n)) for n in (x, y)]
    key = ("and", path.lift(x), path.lift(y))
    made = path.once(key, lambda: path.fresh("and", (-(1 << 63), 1 << 64), *bounds))
    return LaneValue(made, types, exact)


def _absolute(_: Viewpoint, a: LaneValue) -> LaneValue:
    return _result(abs(a.value), *looked_at(a))


def compared(predicate: int, a: LaneValue, b: LaneValue) -> LaneValue:
    orders = (operator.lt, operator.le, operator.gt, operator.ge)
    test = (operator.eq, operator.ne, *orders, *orders)[predicate]
    return LaneValue(test(+a.value, +b.value), exact=looked_at(a, b)[1])


def logical(name: str, a: LaneValue, b: LaneValue) -> LaneValue | None:
    """One operand may settle the result, whatever the other is."""
    if name in ("xori", "addi", "subi"):
        return LaneValue(a.value != b.value, exact=both(a.exact, b.exact))
    if name not in ("andi", "muli", "ori"):
        return None
    settling = [
        both(one.exact, one.value if name == "ori" else negate(one.value)) for one in (a, b)
    ]
    value = either(a.value, b.value) if name == "ori" else both(a.value, b.value)
    plain = both(a.exact, b.exact)
    return LaneValue(value, exact=plain is True or either(plain, *settling))


def cast(value: LaneValue, kind: str) -> LaneValue:
    """A change of sign alone is no wrap: bounds checks do that on purpose."""
    made = +value.value
    if kind.startswith("u") and (made >= 0) is not True:
        made = select(made < 0, made + (1 << kinds.bits_of(kind)), made)
    elif kind == "int64" and "uint64" in value.kinds and (made < 1 << 63) is not True:
        made = select(made < 1 << 63, made, made - (1 << 64))
    return _result(made, {kind: True}, value.exact)


# By the op's name in `arith` or `math`. None is a result that is not followed.
ARITHMETIC: dict[str, Callable[..., LaneValue | None]] = {
    "addi": lambda *args: _ring(operator.add, *args),
    "subi": lambda *args: _ring(operator.sub, *args),
    "muli": lambda *args: _ring(operator.mul, *args),
    "andi": _masked,
    "absi": _absolute,
    "shli": lambda *args: _shift(True, *args),
    **dict.fromkeys(("shrsi", "shrui"), lambda *args: _shift(False, *args)),
    **dict.fromkeys(("divsi", "divui"), lambda *args: _division(0, *args)),
    **dict.fromkeys(("remsi", "remui"), lambda *args: _division(1, *args)),
    **dict.fromkeys(("minsi", "minui"), lambda *args: _extreme(minimum, *args)),
    **dict.fromkeys(("maxsi", "maxui"), lambda *args: _extreme(maximum, *args)),
}
