"""Arrays that hold nothing. Each is a shape, and a way to work out the element at any position."""

import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from strideproof.models.address import domain
from strideproof.models.address.domain import Bool, Int, Symbolic, both
from strideproof.verify.proofs.proof import Proof
from strideproof.verify.proofs.symbolic.terms import Unfollowable


class Coordinate(NamedTuple):
    """`key` tells coordinates apart in the same way, whether `value` is symbolic or not."""

    key: Hashable
    value: Int


Position = tuple[Coordinate, ...]
Held = tuple[Any, Bool]  # a value, and the condition that no mask has dropped its lane
_FIRST = Coordinate(0, 0)


class Reading:
    """The working out of one lane, within which an element has one value."""

    def __init__(self, proof: Proof, names: Iterator[int]) -> None:
        self.proof, self._names = proof, names
        self.known: dict[Hashable, Held] = {}

    def any(self, name: str, low: int, high: int) -> Int:
        return low if low == high else self.proof.integer(f"{name} {next(self._names)}", low, high)

    def anywhere(self, shape: Sequence[int]) -> Position:
        return tuple(Coordinate(object(), self.any("lane", 0, size - 1)) for size in shape)

    def elsewhere(self) -> "Reading":
        return Reading(self.proof, self._names)


Element = Callable[[Reading, Position], Held]


class LaneArray(Symbolic):
    """Without `element` its values are not followed, and then it has no shape of its own either.

    A boolean mask drops no lane here: it becomes a condition on the lanes, which keep their number.
    """

    __array_ufunc__ = None  # so that NumPy's scalars leave arithmetic to this class
    __hash__ = object.__hash__

    def __init__(
        self, shape: Sequence[int] = (), element: Element | None = None, dtype: Any = np.int64
    ) -> None:
        self.shape = tuple(map(int, shape)) if element else ()
        self.element, self.dtype = element, np.dtype(dtype)

    ndim = property(lambda self: len(self.shape))
    size = property(lambda self: prod(self.shape))
    itemsize = property(lambda self: self.dtype.itemsize)
    T = property(lambda self: self._moved(self.shape[::-1], lambda at: at[::-1]))

    def at(self, reading: Reading, position: Position) -> Held:
        """`position` is one in any shape that this broadcasts to."""
        if self.element is None:
            raise Unfollowable("an address hangs on values that are not followed")
        tail = position[len(position) - len(self.shape) :]
        own = tuple(_FIRST if n == 1 else c for n, c in zip(self.shape, tail, strict=True))
        key = (self, *(c.key for c in own))
        if key not in reading.known:
            reading.known[key] = self.element(reading, own)
        return reading.known[key]

    def _moved(self, shape: Sequence[int], source: Callable[[Position], Position]) -> "LaneArray":
        if self.element is None:
            return self
        return LaneArray(shape, lambda r, at: self.at(r, source(at)), self.dtype)

    def spread(self, shape: Sequence[int]) -> "LaneArray":
        return self._moved(shape, lambda at: at)

    def transpose(self, *_: Any) -> "LaneArray":
        return LaneArray(dtype=self.dtype)

    def reshape(self, *sizes: Any) -> "LaneArray":
        if self.element is None:
            return self
        shape = list(sizes[0] if len(sizes) == 1 and isinstance(sizes[0], tuple | list) else sizes)
        if -1 in shape:
            shape[shape.index(-1)] = self.size // -prod(shape)
        old, new = ([d for d, n in enumerate(one) if n != 1] for one in (self.shape, shape))
        is_same = [self.shape[d] for d in old] == [shape[d] for d in new]

        def source(at: Position) -> Position:
            if is_same:
                kept = dict(zip(old, new, strict=True))
                return tuple(at[kept[d]] if d in kept else _FIRST for d in range(self.ndim))
            flat = sum(c.value * prod(shape[d + 1 :]) for d, c in enumerate(at))
            found, key = [], (self.shape, tuple(shape), *(c.key for c in at))
            for d in reversed(range(self.ndim)):
                flat, rest = divmod(flat, self.shape[d]) if d else (0, flat)
                found.append(Coordinate((key, d), rest))
            return tuple(found[::-1])

        return self._moved(shape, source)

    def __getitem__(self, key: Any) -> "LaneArray":
        if self.element is None:
            return self
        parts = list(key) if isinstance(key, tuple) else [key]
        picks = [lifted(one) for one in parts if isinstance(one, LaneArray | np.ndarray)]
        if picks:
            rest = (slice(None), *parts[len(picks) :])
            return self._picked(picks)[rest]
        spare = self.ndim - sum(one is not None and one is not ... for one in parts)
        at = parts.index(...) if ... in parts else len(parts)
        parts[at : at + 1] = [slice(None)] * spare
        shape, steps = list[int](), list[tuple[int | None, range]]()
        for part in parts:
            if part is None:
                shape.append(1)
            elif isinstance(taken := range(self.shape[len(steps)])[part], range):
                steps.append((len(shape), taken))
                shape.append(len(taken))
            else:
                steps.append((None, range(taken, taken + 1)))

        def source(at: Position) -> Position:
            pairs = ((_FIRST if axis is None else at[axis], taken) for axis, taken in steps)
            return tuple(
                c
                if (t.start, t.step) == (0, 1)
                else Coordinate((c.key, t), t.start + c.value * t.step)
                for c, t in pairs
            )

        return self._moved(shape, source)

    def _picked(self, picks: list["LaneArray"]) -> "LaneArray":
        """By a mask, or by positions. Positions that are not followed may name any element."""
        first = picks[0]
        if any(one.element is None for one in picks):
            rest = self.shape[len(picks) :]

            def anything(reading: Reading, at: Position) -> Held:
                return self.at(reading, (*reading.anywhere(self.shape[: len(picks)]), *at[1:]))

            return LaneArray((prod(self.shape[: len(picks)]), *rest), anything, self.dtype)
        if first.dtype == bool:
            rest = self.shape[first.ndim :]
            mask = first.reshape(*first.shape, *[1] * len(rest))
            return masked(self, mask).reshape(first.size, *rest)

        def element(reading: Reading, at: Position) -> Held:
            found = [one.at(reading, at[:1]) for one in picks]
            places = [Coordinate((p, at[0].key), v) for p, (v, _) in zip(picks, found, strict=True)]
            value, kept = self.at(reading, (*places, *at[1:]))
            return value, both(kept, *(one for _, one in found))

        return LaneArray((first.size, *self.shape[len(picks) :]), element, self.dtype)

    def __setitem__(self, key: Any, values: Any) -> None:
        made = lifted(values).spread(self.shape) if key is ... else LaneArray()
        self.shape, self.element = made.shape, made.element

    def astype(self, dtype: Any, **_: Any) -> "LaneArray":
        wanted = np.dtype(dtype)
        if wanted.kind not in "iu":
            return LaneArray(dtype=wanted)
        if wanted.itemsize == 8 or np.can_cast(self.dtype, wanted):
            return mapped(operator.pos, self, dtype=wanted)
        wrap = domain.wrap_signed if wanted.kind == "i" else domain.wrap_unsigned
        return mapped(lambda value: wrap(value, 8 * wanted.itemsize), self, dtype=wanted)

    def select(self, then: Any, otherwise: Any) -> "LaneArray":
        return mapped(domain.select, self, then, otherwise)

    def negate(self) -> "LaneArray":
        return mapped(domain.negate, self, dtype=bool)

    def __invert__(self) -> "LaneArray":
        return self.negate() if self.dtype == bool else mapped(operator.invert, self)

    def __neg__(self) -> "LaneArray":
        return mapped(operator.neg, self)

    def any(self) -> bool:
        """A kernel asks this only to skip a step that no lane needs, so the step is always run."""
        return True

    def all(self) -> bool:
        return False

    def __bool__(self) -> bool:
        raise Unfollowable("a branch hangs on the value of a lane")

    def __iter__(self) -> Iterator["LaneArray"]:
        return (self[at] for at in range(self.shape[0]))


def lifted(value: Any) -> LaneArray:
    if isinstance(value, LaneArray):
        return value
    if isinstance(value, int | np.integer | np.bool_):
        is_truth = isinstance(value, bool | np.bool_)
        plain = bool(value) if is_truth else int(value)
        return LaneArray((), lambda *_: (plain, True), bool if is_truth else np.int64)
    return LaneArray(dtype=np.asarray(value).dtype)


def mapped(function: Callable[..., Any], *values: Any, dtype: Any = None) -> LaneArray:
    args = list(map(lifted, values))
    if dtype is None:
        dtype = np.result_type(*(one.dtype for one in args[-2:]))
    if any(one.element is None for one in args):
        return LaneArray(dtype=dtype)

    def element(reading: Reading, at: Position) -> Held:
        found = [one.at(reading, at) for one in args]
        return function(*(value for value, _ in found)), both(*(kept for _, kept in found))

    return LaneArray(common_shape(*args), element, dtype)


def masked(array: LaneArray, mask: Any) -> LaneArray:
    """A mask that is not followed may keep every lane."""
    if mask is None or array.element is None or (keep := lifted(mask)).element is None:
        return array

    def element(reading: Reading, at: Position) -> Held:
        (value, kept), more = array.at(reading, at), keep.at(reading, at)
        return value, both(kept, *more)

    return LaneArray(common_shape(array, keep), element, array.dtype)


def common_shape(*arrays: LaneArray) -> tuple[int, ...]:
    shape = [1] * max(one.ndim for one in arrays)
    for one in arrays:
        for d in range(-one.ndim, 0):
            if 1 not in (shape[d], one.shape[d]) and shape[d] != one.shape[d]:
                raise Unfollowable("two arrays of lanes do not broadcast")
            shape[d] = one.shape[d] if shape[d] == 1 else shape[d]
    return tuple(shape)


def _operator(name: str, reflected: bool) -> Any:
    function, is_test = getattr(operator, f"__{name}__"), len(name) == 2 and name != "or"

    def method(self: LaneArray, other: Any) -> Any:
        if hasattr(other, "listed"):  # runs of addresses have arithmetic of their own
            return NotImplemented
        pair = (other, self) if reflected else (self, other)
        if name == "truediv":
            return LaneArray(dtype=self.dtype)
        return mapped(function, *pair, dtype=bool if is_test else None)

    return method


for _name in ("add", "sub", "mul", "floordiv", "truediv", "mod", "lshift", "rshift", "and", "or"):
    setattr(LaneArray, f"__{_name}__", _operator(_name, False))
    setattr(LaneArray, f"__r{_name}__", _operator(_name, True))
for _name in ("lt", "le", "gt", "ge", "eq", "ne"):
    setattr(LaneArray, f"__{_name}__", _operator(_name, False))
