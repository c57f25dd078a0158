"""What a theorem is written with: it declares integers, assumes things and claims things.

The same theorem runs on symbolic values to be proved, and on plain integers to confirm a
counterexample, so no formula is ever stated twice.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from math import inf
from typing import Any

import numpy as np

from strideproof.models.address.domain import (
    Bool,
    Int,
    both,
    either,
    implies,
    minimum,
    negate,
    round_up,
    select,
)
from strideproof.verify.proofs.symbolic.path import Path
from strideproof.verify.proofs.symbolic.terms import Condition, SymbolicValue

Values = dict[str, Any]


class Proof(ABC):
    """The first argument of a theorem. A claim may use only the assumptions made before it."""

    def __init__(self) -> None:
        self.shown: Values = {}
        self._names: set[str] = set()

    @abstractmethod
    def _declare(self, name: str, low: Int | None, high: Int | None) -> Int: ...

    @abstractmethod
    def _assume(self, condition: Bool) -> None: ...

    @abstractmethod
    def _claim(self, condition: Bool, label: str) -> None: ...

    @abstractmethod
    def call(self, function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
        """Call ordinary Python with its branches merged. A direct call works too, but follows
        each path in turn, which is slow where a loop holds an `if`."""

    def _fresh(self, name: str, low: Int | None, high: Int | None) -> Int:
        if name in self._names:
            raise ValueError(f"{name!r} is declared twice; give each integer its own name")
        self._names.add(name)
        value = self._declare(name, low, high)
        self.assume(low is None or value >= low, high is None or value <= high)
        return value

    def integer(self, name: str, low: Int | None = 0, high: Int | None = None) -> Int:
        """Any integer from `low` to `high`, both included. None is no bound."""
        return self.show(name, self._fresh(name, low, high))

    def integers(
        self, name: str, count: int, low: Int | None = 0, high: Int | None = None
    ) -> tuple[Int, ...]:
        values = tuple(self._fresh(f"{name}[{d}]", low, high) for d in range(count))
        self.show(name, values)
        return values

    def boolean(self, name: str) -> Bool:
        return self.show(name, self._fresh(name, 0, 1) == 1)

    def below(self, name: str, size: Int) -> Int:
        """Any integer in `range(size)`."""
        return self.integer(name, 0, size - 1)

    def coordinates(self, name: str, shape: Sequence[Int]) -> tuple[Int, ...]:
        """Any element of a tensor of this shape."""
        values = tuple(self._fresh(f"{name}[{d}]", 0, size - 1) for d, size in enumerate(shape))
        self.show(name, values)
        return values

    def show(self, name: str, value: Any) -> Any:
        """Have a counterexample list this value too."""
        self.shown[name] = value
        return value

    def assume(self, *conditions: Bool) -> None:
        for condition in conditions:
            self._assume(_checked(condition))

    def claim(self, condition: Bool, label: str = "the claim") -> None:
        self._claim(_checked(condition), label)

    def lemma(self, condition: Bool, label: str = "a lemma") -> None:
        """Claim something, and let later claims rely on it."""
        self.claim(condition, label)
        self.assume(condition)

    def scale(self, small: Int, large: Int, by: Int) -> None:
        """A hint: multiplying by `by >= 0` keeps `small <= large`. It is true of all integers, so
        it assumes nothing; the solver just does not think of it for sums."""
        self.assume(implies(both(small <= large, by >= 0), small * by <= large * by))

    def in_bounds(self, offset: Int, size: Int, label: str = "the offset is in bounds") -> None:
        self.claim(both(offset >= 0, offset < size), label)

    def fits(self, value: Int, bits: int = 32, *, signed: bool = True, label: str = "") -> None:
        label = label or f"the value fits {'' if signed else 'u'}int{bits}"
        self.claim(_fits(value, bits, signed), label)

    def equal(self, left: Any, right: Any, label: str = "the two are equal") -> None:
        """Of two integers, or two sequences of them."""
        self.claim(same(left, right), label)

    def one_to_one(
        self,
        function: Callable[[tuple[Int, ...]], Any],
        shape: Sequence[Int],
        label: str = "distinct coordinates have distinct offsets",
    ) -> None:
        """`function(coordinates)` takes no value twice within the shape."""
        mark = "'" * sum(name.startswith("first") for name in self.shown)
        first = self.coordinates(f"first{mark}", shape)
        second = self.coordinates(f"second{mark}", shape)
        differ = either(*(a != b for a, b in zip(first, second, strict=True)))
        self.claim(implies(same(function(first), function(second)), negate(differ)), label)

    def covers(
        self, total: Int, count: Int, function: Callable[[Int], Sequence[Int]], label: str = ""
    ) -> None:
        """`count` pieces lie end to end over `range(total)`. `function(i)` gives the start and the
        length of piece `i`, which may be empty, and then may start past the end."""
        label = label or "the pieces cover the work exactly"
        self.claim(either(count > 0, both(count == 0, total == 0)), label)
        if not count > 0:
            return

        def reach(start: Int, length: Int) -> Int:
            return select(length == 0, minimum(start, total), start + length)

        at = self.below(
            "piece" + "'" * sum(name.startswith("piece") for name in self._names), count
        )
        start, length = function(at)
        self.shown |= {"start": start, "length": length}
        inside = either(length == 0, both(length > 0, start + length <= total))
        self.claim(both(total >= 0, inside, implies(at == 0, minimum(start, total) == 0)), label)
        if at + 1 < count:
            following = self.show("next start", function(at + 1)[0])
            self.claim(reach(start, length) == minimum(following, total), label)
        else:
            self.claim(reach(start, length) == total, label)

    def buffers_fit(self, sizes: Sequence[Int], capacity: Int, *, align: Int = 1) -> None:
        """Buffers of these sizes, each rounded up to `align`, fit the capacity together."""
        needed = self.show("needed", sum(round_up(size, align) for size in sizes))
        self.claim(both(*(size >= 0 for size in sizes), needed <= capacity), "the buffers fit")

    def narrow_only_if_safe(
        self, chosen: Bool, values: Sequence[Int], *, bits: int = 32, signed: bool = True
    ) -> None:
        """Where the narrow path is `chosen`, each value that it would compute fits its width."""
        safe = both(*(_fits(value, bits, signed) for value in self.show("values", values)))
        label = f"the {bits}-bit path is chosen only when it is safe"
        self.claim(implies(_checked(chosen), safe), label)


def _fits(value: Int, bits: int, signed: bool) -> Bool:
    low = -(1 << (bits - 1)) if signed else 0
    return both(value >= low, value < low + (1 << bits))


def same(left: Any, right: Any) -> Bool:
    if isinstance(left, list | tuple) and isinstance(right, list | tuple):
        return len(left) == len(right) and both(*map(same, left, right))
    return left == right


def _checked(condition: Any) -> Bool:
    """A tuple, a generator or a function is always true, and would prove anything."""
    if not isinstance(condition, Condition | bool | np.bool_):
        kind = "integer" if isinstance(condition, SymbolicValue) else type(condition).__name__
        raise TypeError(f"expected a comparison, not a value of type {kind}")
    return condition


class SymbolicProof(Proof):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self.inputs: dict[str, int] = {}  # atom numbers
        self.cases: Sequence[Bool] = (True,)  # an example must meet one
        self.is_cut_short = False  # by an assumption that is plainly false

    def _declare(self, name: str, low: Int | None, high: Int | None) -> Int:
        least = -inf if low is None else self.path.interval(low)[0]
        most = inf if high is None else self.path.interval(high)[1]
        self.path.assume(least <= most)
        self.inputs[name] = len(self.path.atoms)
        label = "".join(c if c.isascii() and (c.isalnum() or c in "[]") else "_" for c in name)
        value, atom = self.path.atom(label, (least, most))
        atom.limits += [
            self.path.lift(end) for end in (low, high) if isinstance(end, SymbolicValue)
        ]
        return value

    def _assume(self, condition: Bool) -> None:
        self.is_cut_short |= condition is False
        self.path.assume(condition)

    def _claim(self, condition: Bool, label: str) -> None:
        self.path.claim(condition, label)

    def claim_in_cases(self, cases: Sequence[Bool], condition: Bool, label: str) -> None:
        """The last claim of a theorem that assumes one of the cases. Each gets its own query."""
        self.cases, self.is_cut_short = [case for case in cases if case is not False], True
        for case in self.cases:
            self.claim(implies(case, condition), label)

    def call(self, function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
        from strideproof.verify.proofs.python.interpreter import Interpreter

        interpreter = Interpreter(self.path)
        with interpreter.flow.merging():
            return interpreter.follow(function, args, keywords)


class Excluded(BaseException):
    """The values break an assumption."""


class Violated(BaseException):
    """The values break the claim that is this exception's argument."""


class ConcreteProof(Proof):
    """Runs a theorem on given integers. One that is not given takes the value nearest 0."""

    def __init__(self, values: Mapping[str, int]) -> None:
        super().__init__()
        self._given = values
        self.values: dict[str, int] = {}
        self.claims = 0

    def _declare(self, name: str, low: Int | None, high: Int | None) -> Int:
        nearest = low if low is not None and low > 0 else min(0, 0 if high is None else high)
        self.values[name] = self._given.get(name, nearest)
        return self.values[name]

    def _assume(self, condition: Bool) -> None:
        if not condition:
            raise Excluded

    def _claim(self, condition: Bool, label: str) -> None:
        self.claims += 1
        if not condition:
            raise Violated(label)

    def call(self, function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
        return function(*args, **keywords)
