"""The type of an integer, where it hangs on the input.

Triton types an argument by its value, and an index may have any integer dtype. So a value has a
condition for each type that it may have, and one proof covers them all. `PYTHON` is the type of a
`constexpr`: it has no width, and takes that of the other operand.
"""

from collections.abc import Mapping, Sequence
from functools import cache

from strideproof.models.address.domain import Bool, Int, both, implies, negate
from strideproof.models.ir.dtypes import INTEGERS
from strideproof.verify.proofs.triton.run import WrapperPath

PYTHON = "python"
Kinds = Mapping[str, Bool]
_INT32, _UINT32 = 1 << 31, 1 << 32


@cache
def bits_of(kind: str) -> int:
    return int(kind.rpartition("int")[2]) if "int" in kind else 0


def range_of(kind: str) -> tuple[int, int]:
    bits = bits_of(kind)
    low = 0 if kind.startswith("u") or bits == 1 else -(1 << bits - 1)
    return low, low + (1 << bits) - 1


def inside(value: Int, kind: str) -> Bool:
    low, high = range_of(kind)
    return both(value >= low, value <= high)


def fits(value: Int, kinds: Kinds, up_to_bits: int = 64) -> Bool:
    narrow = (kind for kind in kinds if 0 < bits_of(kind) <= up_to_bits)
    return both(*(implies(kinds[kind], inside(value, kind)) for kind in narrow))


def gathered(*pairs: tuple[str, Bool]) -> Kinds:
    found: dict[str, Bool] = {}
    for kind, condition in pairs:
        if condition is not False:
            found[kind] = found.get(kind, False) | condition
    return dict.fromkeys(found, True) if len(found) == 1 else found


def of_argument(value: Int, specialized: bool) -> Kinds:
    small, one = inside(value, "int32"), specialized and value == 1
    return gathered((PYTHON, one), ("int32", both(small, negate(one))), ("int64", negate(small)))


def as_tensor(value: Int, kinds: Kinds, where: Bool = True) -> Kinds:
    """A `constexpr` that becomes a tensor gets the first type that holds it."""
    if PYTHON not in kinds:
        return kinds
    now, small = both(kinds[PYTHON], where), inside(value, "int32")
    unsigned = both(value >= _INT32, value < _UINT32)
    return gathered(
        *((kind, when) for kind, when in kinds.items() if kind != PYTHON),
        (PYTHON, both(kinds[PYTHON], negate(where))),
        ("int32", both(now, small)),
        ("uint32", both(now, unsigned)),
        ("int64", both(now, negate(small), negate(unsigned))),
    )


def _common(a: str, b: str) -> str:
    if PYTHON in (a, b):
        other = b if a == PYTHON else a
        return "int32" if other == "int1" else other
    return max(a, b, key=lambda kind: (bits_of(kind), kind.startswith("u")))


def promoted(a: Kinds, b: Kinds) -> Kinds:
    if a is b:
        return a
    return gathered(*((_common(x, y), both(a[x], b[y])) for x in a for y in b))


def chosen(condition: Bool, then: Kinds, otherwise: Kinds) -> Kinds:
    if then is otherwise:
        return then
    return gathered(
        *((kind, both(condition, when)) for kind, when in then.items()),
        *((kind, both(negate(condition), when)) for kind, when in otherwise.items()),
    )


class OpenDtype:
    """A tensor's dtype: any of `options`, until something has to know which."""

    def __init__(self, path: WrapperPath, options: Sequence[str]) -> None:
        self._path, self._all, self.options = path, tuple(options), list(options)
        self.number = path.input("dtype", (0, len(options) - 1)) if len(options) > 1 else 0

    @property
    def is_open(self) -> bool:
        return len(self.options) > 1

    @property
    def is_integer(self) -> bool:
        return set(self.options) <= set(INTEGERS)

    @property
    def kinds(self) -> Kinds:
        return gathered(*((name, self.number == self._all.index(name)) for name in self.options))

    def narrow(self, *wanted: str) -> bool:
        """Whether it is one of these. Both answers get a run."""
        yes = [name for name in self.options if name in wanted]
        no = [name for name in self.options if name not in wanted]
        self._keep(self._path.among([some for some in (yes, no) if some]))
        return self.options[0] in wanted

    def settled(self) -> str:
        self._keep([self._path.among(self.options)])
        return self.options[0]

    def _keep(self, names: list[str]) -> None:
        dropped, self.options = [name for name in self.options if name not in names], names
        if self.is_integer:  # only an integer's type enters a query
            self._path.assume(both(*(self.number != self._all.index(name) for name in dropped)))

    def in_model(self, number: int | None) -> str:
        if self.is_integer and number is not None and self._all[number] in self.options:
            return self._all[number]
        return next((one for one in ("float32", "int64") if one in self.options), self.options[0])


class WholeNumbers(OpenDtype):
    """Integers of no width, for what an op's declaration computes."""

    def __init__(self, path: WrapperPath) -> None:
        super().__init__(path, ["int64"])

    @property
    def kinds(self) -> Kinds:
        return {PYTHON: True}
